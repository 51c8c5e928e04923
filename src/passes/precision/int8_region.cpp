#include "passes/precision/int8_region.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

namespace burnish {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// NaN when only a call will tell.
float bound_of(const Graph& graph, const Node& clip, size_t position, float absent) {
  if (clip.input(position) == ValueId::kNone) return absent;
  const ConstantPtr bound = graph.constant(clip.inputs[position]);
  if (!bound || bound->shape().count() != 1) return std::numeric_limits<float>::quiet_NaN();
  return static_cast<float>(bound->materialize().real_at(0));
}

// Only from zero, which every range holds exactly.
bool only_clamps(const Graph& graph, const Node& node) {
  if (node.is("Relu")) return true;
  return node.is("Clip") && bound_of(graph, node, 1, -kInfinity) == 0 && bound_of(graph, node, 2, kInfinity) > 0;
}

// Whether ONNX Runtime has an integer kernel for it.
bool carries_bytes(const Node& node) {
  if (node.is("AveragePool")) {
    return node.attributes.integer("ceil_mode") == 0 && node.attributes.integers("dilations").empty();
  }
  return (node.is("MaxPool") && node.outputs.size() == 1) || node.is("GlobalAveragePool") || node.is("Add") ||
         node.is("Concat");
}

ValueId result_of(const Graph& graph, const Usage& usage, const Node& node) {
  const ValueId output = node.output();
  // A MaxPool has its input's range.
  if (node.is("MaxPool") || usage.sole_producer(output, node.op) == nullptr || usage.readers(output).empty()) {
    return output;
  }
  const Node& reader = *usage.readers(output).front();
  return only_clamps(graph, reader) ? reader.output() : output;
}

}  // namespace

Int8Region int8_region(const Graph& graph, const Usage& usage, std::span<const Layer* const> layers) {
  Int8Region region;
  std::set<ValueId> made;
  for (const Node& node : graph.body.nodes) {
    const bool joins = node.is("Conv")
                           ? layer_with(layers, node) != nullptr
                           : carries_bytes(node) &&
                                 std::ranges::all_of(node.inputs, [&](ValueId input) { return made.contains(input); });
    if (joins) made.insert(region[&node] = result_of(graph, usage, node));
  }
  // Rounding what no Conv will read gains nothing.
  std::set<ValueId> wanted;
  for (const Node& node : std::views::reverse(graph.body.nodes)) {
    const auto member = region.find(&node);
    if (member == region.end()) continue;
    if (node.is("Conv") || wanted.contains(member->second)) {
      wanted.insert(node.inputs.begin(), node.inputs.end());
    } else {
      region.erase(member);
    }
  }
  return region;
}

float ceiling_of(const Graph& graph, const Node* producer) {
  const bool clips = producer != nullptr && producer->is("Clip") && only_clamps(graph, *producer);
  return clips ? bound_of(graph, *producer, 2, kInfinity) : kInfinity;
}

}  // namespace burnish
