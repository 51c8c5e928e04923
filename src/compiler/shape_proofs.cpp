#include "compiler/shape_proofs.h"

#include <algorithm>
#include <array>

#include "compiler/engine_ops.h"

namespace burnish {
namespace {

// Once their settings are known, these take a first input of any size.
constexpr auto kAnySize = std::to_array<std::string_view>(
    {"CumSum", "Range", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceSum", "Shape", "Softmax", "Transpose"});

bool only_repeats_into(const Shape& part, const Shape& whole) {
  const auto repeats = [](const Dim& size, const Dim& target) { return size == target || size == 1; };
  return part.size() <= whole.size() && std::equal(part.rbegin(), part.rend(), whole.rbegin(), repeats);
}

}  // namespace

bool always_fits(const Graph& graph, const Node& node) {
  if (engine_ops::needs_no_check(node)) return true;
  const auto all_inputs_from = [&](size_t first, const auto& test) {
    return std::all_of(node.inputs.begin() + std::min(first, node.inputs.size()), node.inputs.end(),
                       [&](ValueId input) { return input == ValueId::kNone || test(graph[input]); });
  };
  if (!all_inputs_from(0, [](const Value& input) { return input.type.shape.has_value(); })) return false;
  const Shape& result = graph.type(node.output()).dims();
  if (node.definition->kind == Operator::Kind::kElementwise) {
    return all_inputs_from(0, [&](const Value& input) { return only_repeats_into(input.type.dims(), result); });
  }
  const auto is_known = [](const Value& input) {
    return input.constant || (input.type.contents && std::ranges::all_of(*input.type.contents, &Dim::known));
  };
  if (node.definition->kind == Operator::Kind::kView) {
    return element_count(graph.type(node.inputs[0]).dims()) == element_count(result) && all_inputs_from(1, is_known);
  }
  // Indices are checked as they are read.
  if (node.is("Gather") || node.is("PackedGather")) return true;
  if (std::ranges::count(kAnySize, node.op) > 0) return all_inputs_from(1, is_known);
  // A short operand that is not constant may be a setting, such as an axis, which the rule has not seen.
  return all_inputs_from(
      0, [](const Value& input) { return extents_of(input.type.dims()) && (input.constant || input.type.rank() > 1); });
}

}  // namespace burnish
