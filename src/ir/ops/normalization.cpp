#include <cmath>
#include <limits>

#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

// LayerNorm(x [..., H], scale [H], shift [H]), over the last axis.
Types infer_layer_norm(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  for (const TensorType& parameter : query.inputs.subspan(1)) {
    expect_same_dtype(x, parameter);
    expect_rank(parameter, 1);
    expect_same_size(x.dim(-1), parameter.dim(0), "the width");
  }
  return same_as_floating_input(query);
}

Values decompose_layer_norm(Builder& b, const Attributes& attributes, const Values& inputs) {
  const auto mean = [&](ValueId x) { return b.op("ReduceMean", {x, b.integers({-1})}); };
  const ValueId centred = b.op("Sub", {inputs[0], mean(inputs[0])});
  const ValueId epsilon = b.scalar(attributes.real("epsilon"), b.type(centred).dtype);
  const ValueId deviation = b.op("Sqrt", {b.op("Add", {mean(b.op("Mul", {centred, centred})), epsilon})});
  return {b.op("Add", {b.op("Mul", {b.op("Div", {centred, deviation}), inputs[1]}), inputs[2]})};
}

}  // namespace

std::vector<Operator> normalization() {
  return {
      {.name = "LayerNorm",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"epsilon", 1e-5F}},
       .infer = infer_layer_norm,
       .decompose = decompose_layer_norm},
  };
}

}  // namespace burnish::ops
