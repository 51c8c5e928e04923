#include "workflow/lossy/shared_layers.h"

#include "base/format.h"
#include "base/hash.h"

namespace burnish {

void SharedLayers::remember(const std::string& method, const Graph& graph, const NarrowLinears& made) {
  for (const auto& [node, linear] : made) {
    entries_.try_emplace({method, fingerprint(graph.constant(node->input(1)))},
                         Entry{fingerprint(graph.constant(node->input(2))), linear});
  }
}

NarrowLinears SharedLayers::recall(const std::string& method, const Graph& graph, const Layer& layer) {
  NarrowLinears known;
  for (const Node* node : layer.nodes) {
    const Entry* entry = find(method, graph.constant(node->input(1)));
    if (entry == nullptr || entry->bias != fingerprint(graph.constant(node->input(2)))) return {};
    known[node] = entry->linear;
  }
  return known;
}

const NarrowLinear* SharedLayers::tied_to(const std::string& method, const ConstantPtr& table) {
  const Entry* entry = find(method, table);
  return entry != nullptr ? &entry->linear : nullptr;
}

const SharedLayers::Entry* SharedLayers::find(const std::string& method, const ConstantPtr& weight) {
  const auto found = entries_.find({method, fingerprint(weight)});
  return found != entries_.end() ? &found->second : nullptr;
}

uint64_t SharedLayers::fingerprint(const ConstantPtr& constant) {
  if (!constant) return 0;
  const auto [place, added] = fingerprints_.try_emplace(constant);
  if (!added) return place->second;
  Hasher hasher;
  constant->stream([&](const TensorView& piece) { hasher.add({piece.bytes(), static_cast<size_t>(piece.size_bytes())}); });
  return place->second = hash_text(text("{}", constant->shape()), hasher.result());
}

}  // namespace burnish
