#include "workflow/lossy/shared_layers.h"

#include <algorithm>

#include "base/atomic_file.h"
#include "base/codec.h"
#include "base/format.h"
#include "base/hash.h"
#include "base/mapped_file.h"

namespace burnish {

namespace {

constexpr const char* kIndexFile = "shared-layers";
constexpr const char* kWeightsFile = "shared-weights";

struct SavedConstant {
  DType dtype = DType::kFloat32;
  Integers shape;
  int64_t offset = 0;
};

struct SavedLayer {
  uint64_t weight = 0;
  uint64_t bias = 0;
  std::map<std::string, int64_t> numbers;
  std::map<std::string, std::string> words;
  std::vector<std::optional<SavedConstant>> constants;
};

BURNISH_FIELDS(SavedConstant, dtype, shape, offset)
BURNISH_FIELDS(SavedLayer, weight, bias, numbers, words, constants)

SavedConstant append(const Constant& constant, AtomicFile& file) {
  constexpr int64_t kAlignment = 64;
  file.pad_to(kAlignment);
  SavedConstant saved{constant.dtype(), {constant.shape().begin(), constant.shape().end()}, file.size()};
  constant.stream(
      [&](const TensorView& piece) { file.write({piece.bytes(), static_cast<size_t>(piece.size_bytes())}); });
  return saved;
}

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

void SharedLayers::save(const std::string& method, const std::filesystem::path& folder) {
  if (is_settled_) return;
  AtomicFile weights(folder / kWeightsFile);
  std::vector<SavedLayer> layers;
  for (const auto& [weight, entry] : by_method_[method]) {
    SavedLayer& layer = layers.emplace_back(weight, entry.bias);
    for (const auto& [name, value] : entry.narrow.attributes) {
      if (const auto* word = std::get_if<std::string>(&value)) {
        layer.words[name] = *word;
      } else {
        layer.numbers[name] = std::get<int64_t>(value);
      }
    }
    for (const ConstantPtr& constant : entry.narrow.constants)
      layer.constants.push_back(constant ? std::optional(append(*constant, weights)) : std::nullopt);
  }
  weights.commit();
  write_file(folder / kIndexFile, to_bytes(layers));
}

void SharedLayers::load(const std::string& method, const std::filesystem::path& folder) {
  if (is_settled_) return;
  const auto weights = std::make_shared<const MappedFile>(folder / kWeightsFile);
  for (const SavedLayer& layer : from_bytes<std::vector<SavedLayer>>(read_file(folder / kIndexFile))) {
    Entry& entry = by_method_[method][layer.weight] = {layer.bias};
    for (const auto& [name, number] : layer.numbers) entry.narrow.attributes.set(name, number);
    for (const auto& [name, word] : layer.words) entry.narrow.attributes.set(name, word);
    std::ranges::transform(
        layer.constants, entry.narrow.constants.begin(), [&](const std::optional<SavedConstant>& each) {
          return each ? Constant::mapped(weights, each->offset, each->dtype, Extents(each->shape)) : nullptr;
        });
  }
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
