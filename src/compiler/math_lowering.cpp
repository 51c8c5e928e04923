#include "compiler/math_lowering.h"

#include <algorithm>
#include <numeric>

#include "compiler/einsum_lowering.h"
#include "ir/ops/matrix_product.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

Types infer_transposed_matmul(const TypeQuery& query) {
  const auto operand = [&](size_t side, std::string_view flag) {
    Shape shape = query.inputs[side].dims();
    if (query.attributes.integer(flag) != 0) std::swap(shape[normalize_axis(-2, std::ssize(shape))], shape.back());
    return TensorType{DType::kFloat32, shape};
  };
  return {{DType::kFloat32, ops::product_shape(operand(0, "transA"), operand(1, "transB"))}};
}

const Operator& transposed_matmul() {
  static const Operator kDefinition{.name = "TransposedMatMul",
                                    .min_inputs = 2,
                                    .max_inputs = 2,
                                    .attributes = {{"transA", 0}, {"transB", 0}},
                                    .infer = infer_transposed_matmul};
  return kDefinition;
}

// The value whose last two axes were swapped to make this one, or kNone.
ValueId before_swap(const Rewriter& b, ValueId value) {
  const Node* transpose = b.usage().producer(value, "Transpose");
  if (transpose == nullptr) return ValueId::kNone;
  const TensorType& source = b.source().type(transpose->inputs[0]);
  if (!source.shape || source.rank() < 2) return ValueId::kNone;
  Integers swap(source.rank());
  std::iota(swap.begin(), swap.end(), 0);
  std::swap(swap[swap.size() - 2], swap.back());
  const Integers& order = transpose->attributes.integers("perm");
  return order == swap || (order.empty() && swap.size() == 2) ? transpose->inputs[0] : ValueId::kNone;
}

ValueId lower_matmul(Rewriter& b, const Node& node) {
  if (!node.is("MatMul")) return ValueId::kNone;
  const auto is_float = [&](ValueId input) { return b.source().type(input).dtype == DType::kFloat32; };
  const ValueId left = before_swap(b, node.inputs[0]);
  const ValueId right = before_swap(b, node.inputs[1]);
  if ((left == ValueId::kNone && right == ValueId::kNone) || !std::ranges::all_of(node.inputs, is_float)) {
    return ValueId::kNone;
  }
  const Values operands = {left != ValueId::kNone ? left : node.inputs[0],
                           right != ValueId::kNone ? right : node.inputs[1]};
  return b.node(transposed_matmul(), b.mapped(operands),
                {{"transA", left != ValueId::kNone ? 1 : 0}, {"transB", right != ValueId::kNone ? 1 : 0}})[0];
}

Graph rewrite_with(const Graph& graph, ValueId (*replacement_for)(Rewriter&, const Node&)) {
  return rewrite(graph, [&](Rewriter& b, const Node& node) {
    const ValueId result = replacement_for(b, node);
    if (result != ValueId::kNone) b.replace(node, {result});
    return result != ValueId::kNone;
  });
}

}  // namespace

Graph lower_math(const Graph& graph) {
  bool has_einsum = false;
  for_each_node(graph.body, [&](const Node& node) { has_einsum = has_einsum || node.is("Einsum"); });
  return has_einsum ? rewrite_with(rewrite_with(graph, lower_einsum), lower_matmul) : rewrite_with(graph, lower_matmul);
}

}  // namespace burnish
