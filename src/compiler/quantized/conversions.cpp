#include "compiler/quantized/rules.h"

namespace burnish::quantized {
namespace {

constexpr ValueId kNone = ValueId::kNone;

/// The operands of QuantizeLinear or DequantizeLinear in the new graph, shaped so that they broadcast.
struct Conversion {
  ValueId data;
  ValueId scale;
  ValueId zero_point;  // May be kNone.
};

// Absent unless it converts between fp32 and bytes, for the whole tensor or along one axis.
std::optional<Conversion> conversion_of(Rewriter& b, const Node& node) {
  const Graph& graph = b.source();
  const TensorType& data = graph.type(node.inputs[0]);
  const TensorType& scale = graph.type(node.inputs[1]);
  const TensorType& zero = graph.type(node.input(2));
  const bool quantizes = node.is("QuantizeLinear");
  const DType bytes = quantizes ? graph.type(node.output()).dtype : data.dtype;
  const DType reals = quantizes ? data.dtype : graph.type(node.output()).dtype;
  const int64_t precision = quantizes ? node.attributes.integer("precision") : 0;
  if (!is_byte(bytes) || reals != DType::kFloat32 || scale.dtype != reals ||
      (precision != 0 && precision != static_cast<int64_t>(reals)) || node.attributes.integer("block_size") != 0 ||
      (zero.present() && zero.dtype != bytes)) {
    return std::nullopt;
  }
  int64_t trailing = 0;
  if (!is_single(scale) || !is_single(zero)) {
    if (!data.shape || !graph.type(node.output()).shape || !scale.shape ||
        (zero.present() && zero.shape != scale.shape))
      return std::nullopt;
    if (scale.rank() != 1) return std::nullopt;
    const int64_t axis = normalize_axis(node.attributes.integer("axis"), data.rank());
    if (!is_per_channel(scale, data.dim(axis)) || data.dim(axis) == 0) return std::nullopt;
    trailing = data.rank() - axis - 1;
  }
  return Conversion{b.mapped(node.inputs[0]), broadcastable(b, node.inputs[1], trailing),
                    broadcastable(b, node.input(2), trailing)};
}

// Floats hold the difference of two bytes exactly.
ValueId dequantize(Builder& b, const Conversion& operands) {
  ValueId steps = b.cast(operands.data, DType::kFloat32);
  if (operands.zero_point != kNone) steps = b.op("Sub", {steps, b.cast(operands.zero_point, DType::kFloat32)});
  return b.op("Mul", {steps, operands.scale});
}

ValueId gather_then_dequantize(Rewriter& b, const Node& node) {
  const Node* table = b.usage().producer(node.inputs[0], "DequantizeLinear");
  const TensorType& type = b.source().type(node.inputs[0]);
  if (table == nullptr || node.attributes.integer("axis") != 0 || !type.shape) return kNone;
  std::optional<Conversion> operands = conversion_of(b, *table);
  if (!operands) return kNone;
  // A scale of the table's rank has one element for each row.
  for (ValueId* operand : {&operands->data, &operands->scale, &operands->zero_point}) {
    if (*operand == kNone || b.type(*operand).rank() != type.rank()) continue;
    *operand = b.op("Gather", {*operand, b.mapped(node.inputs[1])});
  }
  return dequantize(b, *operands);
}

}  // namespace

ValueId broadcastable(Rewriter& b, ValueId parameter, int64_t trailing) {
  if (parameter == kNone) return kNone;
  const TensorType& type = b.source().type(parameter);
  Integers shape;
  if (!is_single(type)) {
    shape.assign(trailing + 1, 1);
    shape[0] = type.fixed(0);
  }
  return std::ssize(shape) == type.rank() ? b.mapped(parameter)
                                          : b.op("Reshape", {b.mapped(parameter), b.integers(shape)});
}

// The Cast saturates, but NaN must become the least byte.
ValueId to_bytes(Builder& b, ValueId steps, ValueId zero_point, DType dtype) {
  ValueId levels = b.op("Round", {steps});
  if (zero_point != kNone) levels = b.op("Add", {levels, b.cast(zero_point, DType::kFloat32)});
  const ValueId least = b.scalar(dtype == DType::kInt8 ? -128 : 0, DType::kFloat32);
  return b.cast(b.op("Where", {b.op("Greater", {levels, least}), levels, least}), dtype);
}

ValueId spell_conversion(Rewriter& b, const Node& node) {
  if (node.is("Gather")) return gather_then_dequantize(b, node);
  if (!node.is("QuantizeLinear") && !node.is("DequantizeLinear")) return kNone;
  const std::optional<Conversion> operands = conversion_of(b, node);
  if (!operands) return kNone;
  if (node.is("DequantizeLinear")) return dequantize(b, *operands);
  return to_bytes(b, b.op("Div", {operands->data, operands->scale}), operands->zero_point,
                  b.source().type(node.output()).dtype);
}

ValueId pick_among_floats(Rewriter& b, const Node& node) {
  const bool picks = node.is("MaxPool") || (node.is("Resize") && node.attributes.string("mode") == "nearest");
  const DType dtype = b.source().type(node.output()).dtype;
  if (!picks || !is_byte(dtype)) return kNone;
  Values inputs = b.mapped(node.inputs);
  inputs[0] = b.cast(inputs[0], DType::kFloat32);
  return b.cast(b.node(*node.definition, inputs, node.attributes, {}, 1)[0], dtype);
}

}  // namespace burnish::quantized
