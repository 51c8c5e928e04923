#include "workflow/lossy/shared_layers.h"

#include "base/format.h"
#include "base/hash.h"

namespace burnish {

namespace {

ConstantPtr weight_of(const Graph& graph, const Layer& layer, const Node& node) {
  return graph.constant(layer.kind == Layer::Kind::kTable ? layer.input : node.input(1));
}

}  // namespace

void SharedLayers::remember(const std::string& method, const Graph& graph, std::span<const Layer* const> layers,
                            const NarrowLinears& made) {
  if (is_settled_) return;
  std::map<uint64_t, Entry>& entries = by_method_[method];
  entries.clear();
  for (const Layer* layer : layers) {
    for (const Node* node : layer->nodes) {
      if (!made.contains(node)) continue;
      entries[fingerprint(weight_of(graph, *layer, *node))] = {fingerprint(graph.constant(node->input(2))),
                                                               made.at(node)};
    }
  }
}

NarrowLinears SharedLayers::recall(const std::string& method, const Graph& graph, const Layer& layer) {
  if (!is_settled_) return {};
  const std::map<uint64_t, Entry>& entries = by_method_[method];
  NarrowLinears known;
  for (const Node* node : layer.nodes) {
    const auto found = entries.find(fingerprint(weight_of(graph, layer, *node)));
    if (found == entries.end()) return {};
    if (layer.kind != Layer::Kind::kTable && found->second.bias != fingerprint(graph.constant(node->input(2))))
      return {};
    known[node] = found->second.narrow;
  }
  return known;
}

uint64_t SharedLayers::fingerprint(const ConstantPtr& constant) {
  if (!constant) return 0;
  const auto [place, added] = fingerprints_.try_emplace(constant);
  if (!added) return place->second;
  Hasher hasher;
  constant->stream(
      [&](const TensorView& piece) { hasher.add({piece.bytes(), static_cast<size_t>(piece.size_bytes())}); });
  return place->second = hash_text(text("{}", constant->shape()), hasher.result());
}

}  // namespace burnish
