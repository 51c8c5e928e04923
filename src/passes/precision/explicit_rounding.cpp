#include "passes/precision/explicit_rounding.h"

#include <algorithm>

#include "ir/rewriter.h"
#include "passes/precision/narrow_forms.h"

namespace burnish {
namespace {

bool is_narrow(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }

bool computes_narrowly(const Graph& graph, const Node& node) {
  if (node.definition == nullptr || !node.blocks.empty()) return false;
  // The first compute nothing, and the others depend on their operands' types.
  if (node.definition->kind == Operator::Kind::kView) return false;
  if (is_among(node, "Gather Shape Size BitCast Cast CastLike QuantizeLinear")) return false;
  return std::ranges::any_of(node.inputs, [&](ValueId input) { return is_narrow(graph.type(input).dtype); });
}

}  // namespace

Graph with_explicit_rounding(const Graph& graph) {
  std::unordered_map<ValueId, ValueId> wide_weights;
  const auto widened = [&](Rewriter& b, ValueId value) {
    if (!is_narrow(graph.type(value).dtype)) return b.mapped(value);
    const ConstantPtr constant = graph.constant(value);
    if (!constant) return b.cast(b.mapped(value), DType::kFloat32);
    const auto [place, added] = wide_weights.try_emplace(value);
    if (added) place->second = b.constant(Constant::cast(constant, DType::kFloat32));
    return place->second;
  };
  return rewrite(graph, [&](Rewriter& b, const Node& node) {
    if (!computes_narrowly(graph, node)) return false;
    Values inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) inputs.push_back(widened(b, input));
    const Values results = b.node(*node.definition, inputs, node.attributes, {}, node.outputs.size());
    for (size_t position = 0; position < results.size(); ++position) {
      const ValueId output = node.outputs[position];
      if (output != ValueId::kNone) b.replace(output, b.cast(results[position], graph.type(output).dtype));
    }
    return true;
  });
}

}  // namespace burnish
