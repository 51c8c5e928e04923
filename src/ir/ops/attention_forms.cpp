#include "ir/ops/attention_forms.h"

#include <cmath>

#include "ir/ops/support.h"

namespace burnish::ops {

Types check_operands(const Builder& b, Types (*rule)(const TypeQuery&), const Attributes& attributes,
                     const Values& inputs) {
  Types types;
  for (const ValueId input : inputs) types.push_back(b.type(input));
  return rule({attributes, types, {}, {}});
}

TensorType cache_type(const TensorType& past, const TensorType& fresh, int64_t heads, int64_t head_size) {
  if (fresh.rank() != 4) expect_rank(fresh, 3);
  Shape shape = {fresh.dim(0), heads, fresh.dim(-2), head_size};
  if (past.present()) {
    expect_rank(past, 4);
    expect_same_dtype(fresh, past);
    for (const int64_t axis : {0, 1, 3}) expect_same_size(past.dim(axis), shape[axis], "the shape of the cache");
    shape[2] = past.dim(2) + shape[2];
  }
  return {fresh.dtype, shape};
}

ValueId after_past(Builder& b, ValueId past, ValueId fresh, int64_t heads) {
  return past == ValueId::kNone ? fresh : b.op("Concat", {past, heads_first(b, fresh, heads)}, {{"axis", 2}});
}

ValueId length_of(Builder& b, ValueId value, int64_t axis) {
  const Dim size = b.type(value).dim(axis);
  for (const ValueId input : b.graph().body.inputs) {
    const TensorType type = b.type(input);
    for (int64_t other = 0; type.shape && other < type.rank(); ++other) {
      if (type.dim(other) == size) return axis_size(b, input, other);
    }
  }
  return axis_size(b, value, axis);
}

ValueId add_biases(Builder& b, ValueId first, ValueId second) {
  return first == ValueId::kNone ? second : second == ValueId::kNone ? first : b.op("Add", {first, second});
}

ValueId bias_unless(Builder& b, ValueId visible, float fill, DType dtype) {
  return b.op("Where", {visible, b.scalar(0, dtype), b.scalar(fill, dtype)});
}

ValueId soft_capped(Builder& b, ValueId scores, float softcap) {
  if (!(softcap > 0)) return scores;
  const ValueId cap = b.scalar(softcap, b.type(scores).dtype);
  return b.op("Mul", {b.op("Tanh", {b.op("Div", {scores, cap})}), cap});
}

void expect_unset(const Attributes& attributes, std::string_view name) {
  if (attributes.integer(name) > 0) fail("{} is not supported", name);
}

float ort_scale(const Attributes& attributes, const HeadSizes& sizes) {
  return attributes.real("scale") != 0 ? attributes.real("scale") : static_cast<float>(1 / std::sqrt(sizes.key_size));
}

ValueId some_columns(Builder& b, ValueId x, int64_t first, int64_t count) {
  return b.op("Slice", {x, b.integers({first}), b.integers({first + count}), b.integers({-1})});
}

}  // namespace burnish::ops
