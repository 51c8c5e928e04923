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

bool is_byte(DType dtype) { return dtype == DType::kUint8 || dtype == DType::kInt8; }

/// The operands of QuantizeLinear or DequantizeLinear in the new graph, shaped so that they broadcast.
struct Quantization {
  ValueId data;
  ValueId scale;
  ValueId zero_point;  // May be kNone.
};

// Absent unless it converts between fp32 and bytes, for the whole tensor or along one axis.
std::optional<Quantization> quantization_of(Rewriter& b, const Node& node) {
  const Graph& graph = b.source();
  const TensorType& data = graph.type(node.inputs[0]);
  const TensorType& scale = graph.type(node.inputs[1]);
  const TensorType& zero = graph.type(node.input(2));
  const bool quantizes = node.is("QuantizeLinear");
  const DType bytes = quantizes ? graph.type(node.output()).dtype : data.dtype;
  const DType reals = quantizes ? data.dtype : graph.type(node.output()).dtype;
  const int64_t precision = quantizes ? node.attributes.integer("precision") : 0;
  if (!is_byte(bytes) || reals != DType::kFloat32 || scale.dtype != reals || !scale.shape || scale.rank() > 1 ||
      (precision != 0 && precision != static_cast<int64_t>(reals)) || node.attributes.integer("block_size") != 0 ||
      (zero.present() && (zero.dtype != bytes || zero.shape != scale.shape))) {
    return std::nullopt;
  }
  Integers shape;
  if (element_count(scale.dims()) != 1) {
    if (!data.shape || !graph.type(node.output()).shape) return std::nullopt;
    const int64_t axis = normalize_axis(node.attributes.integer("axis"), data.rank());
    if (!scale.dim(0).value() || scale.dim(0) != data.dim(axis) || scale.dim(0) == 0) return std::nullopt;
    shape.assign(data.rank() - axis, 1);
    shape[0] = scale.fixed(0);
  }
  const auto aligned = [&](ValueId value) {
    return value == ValueId::kNone || (shape.size() <= 1 && std::ssize(shape) == scale.rank())
               ? b.mapped(value)
               : b.op("Reshape", {b.mapped(value), b.integers(shape)});
  };
  return Quantization{b.mapped(node.inputs[0]), aligned(node.inputs[1]), aligned(node.input(2))};
}

// Floats hold the difference of two bytes exactly.
ValueId dequantize(Builder& b, const Quantization& operands) {
  ValueId steps = b.cast(operands.data, DType::kFloat32);
  if (operands.zero_point != ValueId::kNone) steps = b.op("Sub", {steps, b.cast(operands.zero_point, DType::kFloat32)});
  return b.op("Mul", {steps, operands.scale});
}

// The Cast saturates, but NaN must become the least byte.
ValueId quantize(Builder& b, const Quantization& operands, DType dtype) {
  ValueId steps = b.op("Round", {b.op("Div", {operands.data, operands.scale})});
  if (operands.zero_point != ValueId::kNone) steps = b.op("Add", {steps, b.cast(operands.zero_point, DType::kFloat32)});
  const ValueId least = b.scalar(dtype == DType::kInt8 ? -128 : 0, DType::kFloat32);
  return b.cast(b.op("Where", {b.op("Greater", {steps, least}), steps, least}), dtype);
}

ValueId lower_gather(Rewriter& b, const Node& node) {
  const Node* table = b.usage().producer(node.inputs[0], "DequantizeLinear");
  const TensorType& type = b.source().type(node.inputs[0]);
  if (table == nullptr || node.attributes.integer("axis") != 0 || !type.shape) return ValueId::kNone;
  std::optional<Quantization> operands = quantization_of(b, *table);
  if (!operands) return ValueId::kNone;
  // A scale of the table's rank has one element for each row.
  for (ValueId* operand : {&operands->data, &operands->scale, &operands->zero_point}) {
    if (*operand == ValueId::kNone || b.type(*operand).rank() != type.rank()) continue;
    *operand = b.op("Gather", {*operand, b.mapped(node.inputs[1])});
  }
  return dequantize(b, *operands);
}

ValueId lower(Rewriter& b, const Node& node) {
  if (node.is("MatMul")) return lower_matmul(b, node);
  if (node.is("Gather")) return lower_gather(b, node);
  if (!node.is("QuantizeLinear") && !node.is("DequantizeLinear")) return ValueId::kNone;
  const std::optional<Quantization> operands = quantization_of(b, node);
  if (!operands) return ValueId::kNone;
  return node.is("QuantizeLinear") ? quantize(b, *operands, b.source().type(node.output()).dtype)
                                   : dequantize(b, *operands);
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
  return has_einsum ? rewrite_with(rewrite_with(graph, lower_einsum), lower) : rewrite_with(graph, lower);
}

}  // namespace burnish
