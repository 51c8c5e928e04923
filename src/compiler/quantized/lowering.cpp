#include "compiler/quantized/lowering.h"

#include <algorithm>
#include <array>

#include "compiler/quantized/rules.h"
#include "ir/evaluator.h"
#include "ir/ops/quantized_linear.h"

namespace burnish {
namespace {

constexpr ValueId kNone = ValueId::kNone;

using Rule = ValueId (*)(Rewriter&, const Node&);

Graph apply_first_of(const Graph& graph, std::initializer_list<Rule> rules) {
  return rewrite(graph, [&](Rewriter& b, const Node& node) {
    if (node.definition == nullptr || node.outputs.size() != 1) return false;
    return std::ranges::any_of(rules, [&](Rule rule) {
      const ValueId result = rule(b, node);
      if (result != kNone) b.replace(node, {result});
      return result != kNone;
    });
  });
}

// The node's result as a constant, if its inputs are constants by now and one of them has as many elements.
ValueId precomputed(Rewriter& b, const Node& node) {
  const TensorType& type = b.source().type(node.output());
  const auto shape = type.shape ? extents_of(type.dims()) : std::nullopt;
  if (!shape || node.inputs.empty()) return kNone;
  std::vector<ConstantPtr> sources;
  int64_t largest = 0;
  for (const ValueId input : b.mapped(node.inputs)) {
    sources.push_back(b.graph().constant(input));
    if (sources.back()) {
      largest = std::max(largest, sources.back()->shape().count());
    } else if (input != kNone) {
      return kNone;
    }
  }
  if (shape->count() > largest) return kNone;
  if (node.definition->kind == Operator::Kind::kView) return b.constant(Constant::reshaped(sources[0], *shape));
  if (node.is("Transpose") && node.attributes.integers("perm") == Integers{1, 0} && !is_packed(type.dtype)) {
    return b.constant(Constant::transposed(sources[0]));
  }
  const auto compute = [node](std::span<const Tensor> inputs, const TensorView& result) {
    const Tensor computed = evaluate(node, {inputs.begin(), inputs.end()})[0];
    std::copy_n(computed.bytes(), result.size_bytes(), result.bytes());
  };
  return b.constant(Constant::computed(type.dtype, *shape, std::move(sources), compute));
}

// What files, and the other rules, do to weights and scales. None of it can fail, as an integer division may.
ValueId precompute_arithmetic(Rewriter& b, const Node& node) {
  constexpr auto kOps =
      std::to_array<std::string_view>({"Cast", "Mul", "QuantizeLinear", "Reshape", "Sub", "Transpose"});
  const bool divides_floats = node.is("Div") && is_floating(b.source().type(node.output()).dtype);
  return divides_floats || std::ranges::count(kOps, node.op) > 0 ? precomputed(b, node) : kNone;
}

ValueId precompute_dequantized(Rewriter& b, const Node& node) {
  return node.is("DequantizeLinear") ? precomputed(b, node) : kNone;
}

bool any_node(const Graph& graph, FunctionRef<bool(const Node&)> test) {
  bool found = false;
  for_each_node(graph.body, [&](const Node& node) { found = found || test(node); });
  return found;
}

bool is_quantized(const Node& node) {
  constexpr auto kOps = std::to_array<std::string_view>(
      {"ConvInteger", "DequantizeLinear", "MatMulInteger", "QLinearConv", "QLinearMatMul", "QuantizeLinear"});
  return std::ranges::count(kOps, node.op) > 0;
}

bool lacks_bias(const Node& node) { return node.is("QuantizedLinear") && node.input(ops::kLinearBias) == kNone; }

}  // namespace

Graph lower_quantized(const Graph& graph) {
  using namespace quantized;
  Graph lowered = graph;
  if (any_node(graph, &is_quantized)) {
    lowered = apply_first_of(lowered, {precompute_arithmetic, open_requantized, pick_among_floats});
    lowered = apply_first_of(lowered, {multiply_bytes, multiply_by_narrow_weights, convolve_as_floats});
    lowered = apply_first_of(lowered, {precompute_dequantized, spell_conversion});
    lowered = apply_first_of(lowered, {precompute_arithmetic});
  }
  return any_node(lowered, &lacks_bias) ? apply_first_of(lowered, {absorb_bias}) : lowered;
}

}  // namespace burnish
