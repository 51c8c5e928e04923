#include "passes/precision/layers.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/format.h"
#include "ir/operator.h"

namespace burnish {
namespace {

// Rounding a smaller table saves nothing worth its loss.
constexpr int64_t kLeastTableRows = 64;

std::optional<Layer::Kind> kind_of(const Graph& graph, const Node& node) {
  const bool looks_up = node.is("Gather") && node.attributes.integer("axis") == 0;
  if (!looks_up && !node.is("Linear") && !node.is("Conv")) return std::nullopt;
  const ConstantPtr weight = graph.constant(node.inputs[looks_up ? 0 : 1]);
  if (!weight || weight->dtype() != DType::kFloat32 || weight->shape().count() == 0) return std::nullopt;
  if (looks_up) {
    const bool large = weight->shape().rank() == 2 && weight->rows() >= kLeastTableRows;
    return large ? std::optional(Layer::Kind::kTable) : std::nullopt;
  }
  if (node.input(2) != ValueId::kNone && !graph.constant(node.inputs[2])) return std::nullopt;
  if (node.is("Conv")) return Layer::Kind::kConvolution;
  const bool sized = graph.type(node.output()).shape && graph.type(node.inputs[0]).dim(-1) == weight->columns();
  return sized ? std::optional(Layer::Kind::kLinear) : std::nullopt;
}

// A checkpoint's weights have its modules' names; an ONNX file's nodes say more than its weights do.
std::string name_of(const Graph& graph, const Node& node) {
  constexpr std::string_view kSuffix = ".weight";
  const std::string& weight = graph[node.inputs[node.is("Gather") ? 0 : 1]].name;
  if (weight.ends_with(kSuffix)) return weight.substr(0, weight.size() - kSuffix.size());
  return !node.scope.empty() ? node.scope : !weight.empty() ? weight : node.op;
}

// Such as "layer.0.query, key, value".
std::string name_of(const Graph& graph, const Layer& layer) {
  std::string first = name_of(graph, *layer.nodes.front());
  if (layer.kind == Layer::Kind::kTable) return first;
  std::vector<std::string> names = {first};
  for (const Node* node : std::span(layer.nodes).subspan(1)) {
    const std::string name = name_of(graph, *node);
    const size_t same = std::ranges::mismatch(name, first).in1 - name.begin();
    names.push_back(name.substr(same == 0 ? 0 : name.find_last_of("./", same - 1) + 1));
  }
  return join(names);
}

const Node* linear_of(const Graph& graph, const ConstantPtr& weight) {
  const auto found = std::ranges::find_if(graph.body.nodes, [&](const Node& node) {
    return kind_of(graph, node) == Layer::Kind::kLinear && graph.constant(node.inputs[1]) == weight;
  });
  return found == graph.body.nodes.end() ? nullptr : &*found;
}

}  // namespace

std::vector<Layer> layers_of(const Graph& graph) {
  std::vector<Layer> layers;
  std::map<std::pair<Layer::Kind, ValueId>, size_t> places;
  for (const Node& node : graph.body.nodes) {
    const std::optional<Layer::Kind> kind = kind_of(graph, node);
    if (!kind) continue;
    const auto [place, added] = places.try_emplace({*kind, node.inputs[0]}, layers.size());
    if (added) layers.push_back({.kind = *kind, .input = node.inputs[0]});
    Layer& layer = layers[place->second];
    layer.nodes.push_back(&node);
    const bool table = *kind == Layer::Kind::kTable;
    if (added || !table) layer.weights += graph.constant(node.inputs[table ? 0 : 1])->shape().count();
  }
  std::map<std::string, int> uses;
  for (Layer& layer : layers) {
    layer.name = name_of(graph, layer);
    if (layer.kind == Layer::Kind::kTable) layer.tied = linear_of(graph, graph.constant(layer.input));
    if (const int count = ++uses[layer.name]; count > 1) layer.name += text(" ({})", count);
  }
  return layers;
}

bool are_twins(const Layer& a, const Layer& b) {
  const auto constants = [](const Node* node) { return std::pair(node->input(1), node->input(2)); };
  return a.kind == Layer::Kind::kLinear && b.kind == a.kind &&
         std::ranges::equal(a.nodes, b.nodes, {}, constants, constants);
}

const Layer* layer_with(std::span<const Layer* const> layers, const Node& node) {
  const auto found =
      std::ranges::find_if(layers, [&](const Layer* layer) { return std::ranges::count(layer->nodes, &node) > 0; });
  return found == layers.end() ? nullptr : *found;
}

}  // namespace burnish
