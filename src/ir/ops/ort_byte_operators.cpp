// What ONNX Runtime's quantizer puts between the products of a QOperator file. Each dequantizes its operands, which
// come with their scales and zero points, computes in fp32, and quantizes the result.
#include <numeric>

#include "ir/ops/composition.h"
#include "ir/ops/ort_quantized.h"

namespace burnish::ops {
namespace {

constexpr ValueId kNone = ValueId::kNone;

// The operand at `first`, whose scale and zero point follow it.
ValueId real_at(Builder& b, const Values& inputs, size_t first) {
  return b.op("DequantizeLinear", {inputs[first], inputs[first + 1], inputs[first + 2]});
}

// By the scale at `first` and the zero point after it. Without that, the result has the first input's type.
Values quantized_by(Builder& b, ValueId real, const Values& inputs, size_t first) {
  const ValueId zero = inputs[first + 1] != kNone ? inputs[first + 1] : b.scalar(0, b.type(inputs[0]).dtype);
  return {b.op("QuantizeLinear", {real, inputs[first], zero})};
}

Values decompose_add(Builder& b, const Attributes& /*attributes*/, const Values& inputs) {
  return quantized_by(b, b.op("Add", {real_at(b, inputs, 0), real_at(b, inputs, 3)}), inputs, 6);
}

Values decompose_mul(Builder& b, const Attributes& /*attributes*/, const Values& inputs) {
  return quantized_by(b, b.op("Mul", {real_at(b, inputs, 0), real_at(b, inputs, 3)}), inputs, 6);
}

Values decompose_sigmoid(Builder& b, const Attributes& /*attributes*/, const Values& inputs) {
  return quantized_by(b, b.op("Sigmoid", {real_at(b, inputs, 0)}), inputs, 3);
}

Values decompose_leaky_relu(Builder& b, const Attributes& attributes, const Values& inputs) {
  return quantized_by(b, b.op("LeakyRelu", {real_at(b, inputs, 0)}, attributes), inputs, 3);
}

Values decompose_where(Builder& b, const Attributes& /*attributes*/, const Values& inputs) {
  return quantized_by(b, b.op("Where", {inputs[0], real_at(b, inputs, 1), real_at(b, inputs, 4)}), inputs, 7);
}

Values decompose_concat(Builder& b, const Attributes& attributes, const Values& inputs) {
  if (inputs.size() % 3 != 2) fail("expected a scale and a zero point for the result and for each operand");
  Values reals;
  for (size_t first = 2; first < inputs.size(); first += 3) reals.push_back(real_at(b, inputs, first));
  return quantized_by(b, b.op("Concat", reals, attributes), inputs, 0);
}

// Before opset 13, a softmax is over all axes from its own on. ONNX Runtime gives probability 1 a whole number of
// steps.
Values decompose_softmax(Builder& b, const Attributes& attributes, const Values& inputs) {
  const ValueId x = real_at(b, inputs, 0);
  const Attributes axis = {{"axis", attributes.integer("axis")}};
  const ValueId shares =
      attributes.integer("opset") >= 13 || attributes.integer("axis") == -1
          ? b.op("Softmax", {x}, axis)
          : b.op("Reshape", {b.op("Softmax", {b.op("Flatten", {x}, axis)}), b.op("Shape", {x})}, {{"allowzero", 1}});
  const ValueId one = b.scalar(1, DType::kFloat32);
  const ValueId steps = b.op("Floor", {b.op("Div", {one, inputs[3]})});
  return {b.op("QuantizeLinear", {shares, b.op("Div", {one, steps}), inputs[4]})};
}

Values pooled(Builder& b, std::string_view op, const Attributes& attributes, const Values& inputs) {
  const auto rotated = [&](ValueId x, bool to_first) {
    if (attributes.integer("channels_last") == 0) return x;
    Integers order(b.type(x).rank());
    if (order.size() < 3) fail("expected an input of rank 3 or more, got {}", b.type(x));
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + 1, to_first ? order.end() - 1 : order.begin() + 2, order.end());
    return b.op("Transpose", {x}, {{"perm", order}});
  };
  const ValueId means = b.op(op, {rotated(real_at(b, inputs, 0), true)}, only_those_of(op, attributes));
  return quantized_by(b, rotated(means, false), inputs, 3);
}

Values decompose_pool(Builder& b, const Attributes& attributes, const Values& inputs) {
  return pooled(b, "AveragePool", attributes, inputs);
}

Values decompose_global_pool(Builder& b, const Attributes& attributes, const Values& inputs) {
  return pooled(b, "GlobalAveragePool", attributes, inputs);
}

// (a, its scale and zero point, b, its scale and zero point, c?, the result's scale and zero point?). C is int32, in
// the units of the sums. Without a scale the result stays fp32.
Values decompose_gemm(Builder& b, const Attributes& attributes, const Values& inputs) {
  const auto oriented = [&](ValueId x, std::string_view flag) {
    return attributes.integer(flag) != 0 ? b.op("Transpose", {x}, {{"perm", Integers{1, 0}}}) : x;
  };
  ValueId sums =
      b.op("MatMulInteger", {oriented(inputs[0], "transA"), oriented(inputs[3], "transB"), inputs[2], inputs[5]});
  if (inputs[6] != kNone) sums = b.op("Add", {sums, inputs[6]});
  const ValueId alpha = b.scalar(attributes.real("alpha"), DType::kFloat32);
  ValueId factor = b.op("Mul", {b.op("Mul", {alpha, inputs[1]}), inputs[4]});
  if (inputs[7] != kNone) factor = b.op("Div", {factor, inputs[7]});
  const ValueId scaled = b.op("Mul", {b.cast(sums, DType::kFloat32), factor});
  if (inputs[7] == kNone) return {scaled};
  return {b.op("QuantizeLinear", {scaled, b.scalar(1, DType::kFloat32), inputs[8]})};
}

DType gemm_type(const TypeQuery& query, size_t /*output*/) {
  return query.inputs[8].present() ? query.inputs[8].dtype : DType::kFloat32;
}

// These two are the standard ones, with element types that the file's opset lacks.
Values decompose_quantize(Builder& b, const Attributes& attributes, const Values& inputs) {
  return {b.op("QuantizeLinear", inputs, attributes)};
}

Values decompose_dequantize(Builder& b, const Attributes& attributes, const Values& inputs) {
  return {b.op("DequantizeLinear", inputs, attributes)};
}

DType quantized_type(const TypeQuery& query, size_t /*output*/) {
  return query.inputs[2].present() ? query.inputs[2].dtype : DType::kUint8;
}

Operator taking_packed(Operator definition) {
  definition.takes_packed = true;
  return definition;
}

}  // namespace

std::vector<Operator> ort_byte_operators() {
  return {
      composition<decompose_add>("com.microsoft.QLinearAdd", 2, 8, {}),
      composition<decompose_mul>("com.microsoft.QLinearMul", 2, 8, {}),
      composition<decompose_sigmoid>("com.microsoft.QLinearSigmoid", 2, 5, {}),
      composition<decompose_leaky_relu>("com.microsoft.QLinearLeakyRelu", 2, 5, {{"alpha", 0.01F}}),
      composition<decompose_where>("com.microsoft.QLinearWhere", 9, 9, {}, type_of_input<1>),
      composition<decompose_concat>("com.microsoft.QLinearConcat", 5, Operator::kVariadic, {{"axis", 0}},
                                    type_of_input<1>),
      composition<decompose_softmax>("com.microsoft.QLinearSoftmax", 2, 5, {{"axis", -1}, {"opset", 0}}),
      composition<decompose_pool>("com.microsoft.QLinearAveragePool", 2, 5,
                                  {{"auto_pad", "NOTSET"},
                                   {"ceil_mode", 0},
                                   {"channels_last", 0},
                                   {"count_include_pad", 0},
                                   {"kernel_shape", Integers{}},
                                   {"pads", Integers{}},
                                   {"strides", Integers{}}}),
      composition<decompose_global_pool>("com.microsoft.QLinearGlobalAveragePool", 5, 5, {{"channels_last", 0}}),
      composition<decompose_gemm>("com.microsoft.QGemm", 6, 9, {{"alpha", 1.0F}, {"transA", 0}, {"transB", 0}},
                                  gemm_type),
      taking_packed(
          composition<decompose_quantize>("com.microsoft.QuantizeLinear", 2, 3, {{"axis", 1}}, quantized_type)),
      taking_packed(
          composition<decompose_dequantize>("com.microsoft.DequantizeLinear", 2, 3, {{"axis", 1}}, type_of_input<1>)),
  };
}

}  // namespace burnish::ops
