// The products and convolutions that ONNX Runtime's optimizer leaves in a file.
#include <algorithm>
#include <limits>
#include <numeric>

#include "ir/ops/composition.h"
#include "ir/ops/families.h"
#include "ir/ops/ort_quantized.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

constexpr ValueId kNone = ValueId::kNone;
constexpr float kNotGiven = std::numeric_limits<float>::infinity();

ValueId activated(Builder& b, ValueId x, const std::string& name, const std::vector<float>& parameters) {
  const auto parameter = [&](size_t position) {
    if (position >= parameters.size() || (name != "Clip" && parameters[position] == kNotGiven))
      fail("the activation {} lacks a parameter", name);
    return parameters[position];
  };
  const auto bound = [&](size_t position) { return b.scalar(parameter(position), b.type(x).dtype); };
  if (name.empty()) return x;
  if (name == "Relu" || name == "Tanh" || name == "Sigmoid" || name == "Softplus") return b.op(name, {x});
  if (name == "LeakyRelu" || name == "Elu") return b.op(name, {x}, {{"alpha", parameter(0)}});
  if (name == "HardSigmoid") return b.op(name, {x}, {{"alpha", parameter(0)}, {"beta", parameter(1)}});
  if (name == "Clip") return b.op(name, {x, bound(0), bound(1)});
  fail("the activation '{}' is not supported", name);
}

Values decompose_fused_matmul(Builder& b, const Attributes& attributes, const Values& inputs) {
  const auto operand = [&](ValueId x, const std::string& side) {
    const bool turns = attributes.integer("trans" + side) != 0;
    const bool rotates = attributes.integer("transBatch" + side) != 0;
    if ((!turns && !rotates) || b.type(x).rank() < 2) return x;
    Integers order(b.type(x).rank());
    std::iota(order.begin(), order.end(), 0);
    // The first axis is the matrix's rows, and the batch comes after it.
    if (rotates) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (turns) std::swap(order.end()[-1], order.end()[-2]);
    return b.op("Transpose", {x}, {{"perm", order}});
  };
  const ValueId product = b.op("MatMul", {operand(inputs[0], "A"), operand(inputs[1], "B")});
  const float scale = attributes.real("alpha");
  return {scale == 1 ? product : b.op("Mul", {product, b.scalar(scale, b.type(product).dtype)})};
}

Values decompose_fused_gemm(Builder& b, const Attributes& attributes, const Values& inputs) {
  return {activated(b, b.op("Gemm", inputs, only_those_of("Gemm", attributes)), attributes.string("activation"),
                    {attributes.real("activation_alpha"), attributes.real("activation_beta")})};
}

Values decompose_fused_conv(Builder& b, const Attributes& attributes, const Values& inputs) {
  ValueId sum = b.op("Conv", {inputs[0], inputs[1], inputs[2]}, only_those_of("Conv", attributes));
  if (inputs[3] != kNone) sum = b.op("Add", {sum, inputs[3]});
  return {activated(b, sum, attributes.string("activation"), attributes.reals("activation_params"))};
}

// (a, b, a's scale, b's scale, a's zero point?, b's zero point?, bias?)
Values decompose_integer_to_float(Builder& b, const Attributes& /*attributes*/, const Values& inputs) {
  const ValueId product = b.op("MatMulInteger", {inputs[0], inputs[1], inputs[4], inputs[5]});
  const ValueId scale = b.op("Mul", {inputs[2], inputs[3]});
  const ValueId scaled = b.op("Mul", {b.cast(product, b.type(scale).dtype), scale});
  return {inputs[6] == kNone ? scaled : b.op("Add", {scaled, inputs[6]})};
}

// (a, b, b's scale, b's zero point?, bias?)
Values decompose_dynamic_matmul(Builder& b, const Attributes& attributes, const Values& inputs) {
  const Values a = b.node(*find_operator("DynamicQuantizeLinear"), {inputs[0]}, {}, {}, 3);
  return decompose_integer_to_float(b, attributes, {a[0], inputs[1], a[1], inputs[2], a[2], inputs[3], inputs[4]});
}

}  // namespace

std::vector<Operator> ort_products() {
  std::vector<Operator> all = {
      composition<decompose_fused_matmul>(
          "com.microsoft.FusedMatMul", 2, 2,
          {{"alpha", 1.0F}, {"transA", 0}, {"transB", 0}, {"transBatchA", 0}, {"transBatchB", 0}}),
      composition<decompose_fused_gemm>("com.microsoft.FusedGemm", 2, 3,
                                        {{"activation", ""},
                                         {"activation_alpha", kNotGiven},
                                         {"activation_beta", kNotGiven},
                                         {"alpha", 1.0F},
                                         {"beta", 1.0F},
                                         {"transA", 0},
                                         {"transB", 0}}),
      composition<decompose_fused_conv>("com.microsoft.FusedConv", 2, 4,
                                        {{"activation", ""},
                                         {"activation_params", std::vector<float>{}},
                                         {"auto_pad", "NOTSET"},
                                         {"dilations", Integers{}},
                                         {"group", 1},
                                         {"kernel_shape", Integers{}},
                                         {"pads", Integers{}},
                                         {"strides", Integers{}}}),
      composition<decompose_integer_to_float>("com.microsoft.MatMulIntegerToFloat", 4, 7, {}, type_of_input<2>),
      composition<decompose_dynamic_matmul>("com.microsoft.DynamicQuantizeMatMul", 3, 5, {}),
  };
  for (const auto family : {gather_block_quantized, matmul_nbits, ort_byte_operators})
    std::ranges::move(family(), std::back_inserter(all));
  return all;
}

}  // namespace burnish::ops
