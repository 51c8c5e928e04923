#include <cmath>
#include <numbers>

#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/map.h"

namespace burnish::ops {
namespace {

Types infer_gelu(const TypeQuery& query) {
  const std::string& form = query.attributes.string("approximate");
  if (form != "none" && form != "tanh") fail("expected approximate to be 'none' or 'tanh', got '{}'", form);
  return same_as_floating_input(query);
}

// Spelled as PyTorch exports it, which is what other tools' pattern matchers look for.
Values decompose_gelu(Builder& b, const Attributes& attributes, const Values& inputs) {
  const ValueId x = inputs[0];
  const auto number = [&](double value) { return b.scalar(value, b.type(x).dtype); };
  ValueId curve = ValueId::kNone;
  if (attributes.string("approximate") == "tanh") {
    const ValueId cube = b.op("Mul", {x, b.op("Mul", {x, x})});
    const ValueId inner = b.op("Add", {x, b.op("Mul", {number(0.044715), cube})});
    curve = b.op("Tanh", {b.op("Mul", {number(std::numbers::sqrt2 * std::numbers::inv_sqrtpi), inner})});
  } else {
    curve = b.op("Erf", {b.op("Div", {x, number(std::numbers::sqrt2)})});
  }
  return {b.op("Mul", {b.op("Mul", {x, b.op("Add", {curve, number(1)})}), number(0.5)})};
}

Values decompose_silu(Builder& b, const Attributes& /*attributes*/, const Values& inputs) {
  return {b.op("Mul", {inputs[0], b.op("Sigmoid", inputs)})};
}

// Both give `activation(inputs[0]) * inputs[1]`.
Types infer_gated(const TypeQuery& query) {
  expect_floating(query.inputs[0]);
  return same_type(query);
}

Values decompose_swiglu(Builder& b, const Attributes& attributes, const Values& inputs) {
  const ValueId gate =
      attributes.real("alpha") == 1 ? b.op("Silu", {inputs[0]}) : b.op("Swish", {inputs[0]}, attributes);
  return {b.op("Mul", {gate, inputs[1]})};
}

Values decompose_geglu(Builder& b, const Attributes& attributes, const Values& inputs) {
  const DType dtype = b.type(inputs[0]).dtype;
  const DType wide = dtype == DType::kFloat64 ? dtype : DType::kFloat32;  // Halves lose the tail of negative gates.
  return {b.cast(b.op("Mul", {b.op("Gelu", {b.cast(inputs[0], wide)}, attributes), b.cast(inputs[1], wide)}), dtype)};
}

Types infer_prelu(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const TensorType& slope = query.inputs[1];
  expect_same_dtype(x, slope);
  if (x.shape && slope.shape) expect_broadcasts_to(slope.dims(), x.dims());
  return {{x.dtype, x.shape}};
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

// `Function` takes the element, and then the attributes in alphabetical order.
template <class Function>
Operator curve(std::string_view name, Attributes attributes, Function /*function*/,
               Types (*infer)(const TypeQuery&) = same_as_floating_input) {
  return elementwise_operator(
      name, 1, infer,
      [](const Invocation& call) {
        const auto setting = [&](int position) {
          return double{std::get<float>(call.attributes.begin()[position].value)};
        };
        if constexpr (std::is_invocable_v<Function, double, double>) {
          map<double>(call, [first = setting(0)](double x) { return Function()(x, first); });
        } else {
          map<double>(call,
                      [first = setting(0), second = setting(1)](double x) { return Function()(x, first, second); });
        }
      },
      std::move(attributes));
}

}  // namespace

std::vector<Operator> activations() {
  return {
      {.name = "Gelu",
       .kind = Operator::Kind::kElementwise,
       .attributes = {{"approximate", "none"}},
       .infer = infer_gelu,
       .decompose = decompose_gelu,
       .since = 20},
      {.name = "Silu",
       .kind = Operator::Kind::kElementwise,
       .infer = same_as_floating_input,
       .decompose = decompose_silu},
      {.name = "GeGLU",
       .min_inputs = 2,
       .max_inputs = 2,
       .kind = Operator::Kind::kElementwise,
       .attributes = {{"approximate", "none"}},
       .infer = infer_gated,
       .decompose = decompose_geglu,
       .since = 29},
      {.name = "SwiGLU",
       .min_inputs = 2,
       .max_inputs = 2,
       .kind = Operator::Kind::kElementwise,
       .attributes = {{"alpha", 1.0F}},
       .infer = infer_gated,
       .decompose = decompose_swiglu,
       .since = 28},
      numeric("Relu", 1, same_type, [](auto x) { return x < decltype(x){0} ? 0 : x; }),
      numeric("PRelu", 2, infer_prelu, [](auto x, auto slope) { return x < decltype(x){0} ? times(x, slope) : x; }),
      floating("Sigmoid", [](double x) { return sigmoid(x); }),
      floating("Softplus", [](double x) { return softplus(x); }),
      floating("Softsign", [](double x) { return x / (1 + std::abs(x)); }),
      floating("Mish", [](double x) { return x * std::tanh(softplus(x)); }),
      floating("HardSwish", [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }),
      curve("Celu", {{"alpha", 1.0F}},
            [](double x, double alpha) { return x > 0 ? x : alpha * std::expm1(x / alpha); }),
      curve("Elu", {{"alpha", 1.0F}}, [](double x, double alpha) { return x < 0 ? alpha * std::expm1(x) : x; }),
      curve("HardSigmoid", {{"alpha", 0.2F}, {"beta", 0.5F}},
            [](double x, double alpha, double beta) { return std::clamp(alpha * x + beta, 0.0, 1.0); }),
      curve("LeakyRelu", {{"alpha", 0.01F}}, [](double x, double alpha) { return x < 0 ? alpha * x : x; }),
      curve("Selu", {{"alpha", 1.67326319F}, {"gamma", 1.05070102F}},
            [](double x, double alpha, double gamma) { return gamma * (x > 0 ? x : alpha * std::expm1(x)); }),
      curve(
          "Shrink", {{"bias", 0.0F}, {"lambd", 0.5F}},
          [](double x, double bias, double limit) {
            if (x < -limit) return x + bias;
            return x > limit ? x - bias : 0;
          },
          same_type),
      curve("Swish", {{"alpha", 1.0F}}, [](double x, double alpha) { return x * sigmoid(alpha * x); }),
      curve("ThresholdedRelu", {{"alpha", 1.0F}}, [](double x, double alpha) { return x > alpha ? x : 0; }),
  };
}

}  // namespace burnish::ops
