#include <numbers>

#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/support.h"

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

}  // namespace

std::vector<Operator> activations() {
  return {
      {.name = "Gelu",
       .kind = Operator::Kind::kElementwise,
       .attributes = {{"approximate", "none"}},
       .infer = infer_gelu,
       .decompose = decompose_gelu},
      {.name = "Silu",
       .kind = Operator::Kind::kElementwise,
       .infer = same_as_floating_input,
       .decompose = decompose_silu},
  };
}

}  // namespace burnish::ops
