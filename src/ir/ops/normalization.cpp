#include "ir/ops/normalization.h"
#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

Types infer_with_parameters(const TypeQuery& query, int64_t axis) {
  const TensorType& x = query.inputs[0];
  for (const TensorType& parameter : query.inputs.subspan(1)) {
    expect_same_dtype(x, parameter);
    expect_rank(parameter, 1);
    expect_same_size(x.dim(axis), parameter.dim(0), "the width");
  }
  return same_as_floating_input(query);
}

Types infer_row_norm(const TypeQuery& query) { return infer_with_parameters(query, -1); }

ValueId scaled_rows(Builder& b, const Attributes& attributes, const Values& inputs, bool centre) {
  const ValueId standard = standardize(b, widened(b, inputs[0]), {-1}, attributes.real("epsilon"), centre).value;
  return b.op("Mul", {b.cast(standard, b.type(inputs[0]).dtype), inputs[1]});
}

Values decompose_layer_norm(Builder& b, const Attributes& attributes, const Values& inputs) {
  return {b.op("Add", {scaled_rows(b, attributes, inputs, true), inputs[2]})};
}

Values decompose_rms_norm(Builder& b, const Attributes& attributes, const Values& inputs) {
  return {scaled_rows(b, attributes, inputs, false)};
}

Types infer_group_norm(const TypeQuery& query) {
  const int64_t groups = query.attributes.integer("groups");
  const int64_t channels = query.inputs[1].fixed(0);
  if (groups < 1 || channels % groups != 0) fail("{} groups do not divide {} channels", groups, channels);
  return infer_with_parameters(query, 1);
}

Values decompose_group_norm(Builder& b, const Attributes& attributes, const Values& inputs) {
  const TensorType type = b.type(inputs[0]);
  if (element_count(type.dims()) == 0) return {inputs[0]};
  const ValueId grouped = b.op("Reshape", {widened(b, inputs[0]), b.integers({0, attributes.integer("groups"), -1})});
  const ValueId standard = standardize(b, grouped, {-1}, attributes.real("epsilon"), true).value;
  const ValueId x = b.cast(b.op("Reshape", {standard, b.op("Shape", {inputs[0]})}), type.dtype);
  const ValueId scaled = b.op("Mul", {x, per_channel(b, inputs[1], type.rank())});
  return {b.op("Add", {scaled, per_channel(b, inputs[2], type.rank())})};
}

}  // namespace

ValueId filled(Builder& b, int64_t count, double value, DType dtype) {
  const Tensor tensor = Tensor::allocate(dtype, {count});
  convert(DType::kFloat64, &value, 0, dtype, tensor.data, count);
  return b.constant(Constant::of(tensor));
}

ValueId widened(Builder& b, ValueId x) { return bit_width(b.type(x).dtype) < 32 ? b.cast(x, DType::kFloat32) : x; }

ValueId per_channel(Builder& b, ValueId vector, int64_t rank) {
  Integers axes;
  for (int64_t axis = 1; axis < rank - 1; ++axis) axes.push_back(axis);
  return axes.empty() ? vector : b.unsqueeze(vector, axes);
}

Standardized standardize(Builder& b, ValueId x, const Integers& axes, float epsilon, bool centre) {
  const auto mean_of = [&](ValueId value) { return b.op("ReduceMean", {value, b.integers(axes)}); };
  const ValueId mean = centre ? mean_of(x) : ValueId::kNone;
  const ValueId centred = centre ? b.op("Sub", {x, mean}) : x;
  const ValueId variance = mean_of(b.op("Mul", {centred, centred}));
  const ValueId deviation = b.op("Sqrt", {b.op("Add", {variance, b.scalar(epsilon, b.type(x).dtype)})});
  return {b.op("Div", {centred, deviation}), mean, deviation};
}

std::vector<Operator> normalization() {
  return {
      {.name = "LayerNorm",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"epsilon", 1e-5F}},
       .infer = infer_row_norm,
       .decompose = decompose_layer_norm},
      {.name = "RMSNorm",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"epsilon", 1e-5F}},
       .infer = infer_row_norm,
       .decompose = decompose_rms_norm},
      {.name = "GroupNorm",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"epsilon", 1e-5F}, {"groups", 1}},
       .infer = infer_group_norm,
       .decompose = decompose_group_norm},
  };
}

}  // namespace burnish::ops
