#include "ir/ops/attention.h"

#include <limits>

#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

Types infer(const TypeQuery& query) {
  const TensorType& queries = query.inputs[0];
  const TensorType& keys = query.inputs[1];
  const int64_t heads = query.attributes.integer("heads");
  expect_floating(queries);
  for (const TensorType& input : query.inputs.first(3)) {
    expect_rank(input, 3);
    expect_same_dtype(queries, input);
    expect_same_size(queries.dim(0), input.dim(0), "the batch size");
    expect_same_size(queries.fixed(2), input.fixed(2), "the width");
  }
  expect_same_size(keys.dim(1), query.inputs[2].dim(1), "the number of keys");
  if (heads < 1 || queries.fixed(2) % heads != 0) fail("{} heads do not divide the width of {}", heads, queries);
  if (const TensorType& mask = query.inputs[3]; mask.present()) {
    expect_rank(mask, 2);
    expect_same_size(keys.dim(0), mask.dim(0), "the batch size");
    expect_same_size(keys.dim(1), mask.dim(1), "the number of keys");
  }
  if (const TensorType& bias = query.inputs[4]; bias.present()) {
    expect_rank(bias, 2);
    expect_same_dtype(queries, bias);
    if (bias.fixed(0) != heads || bias.fixed(1) % 2 == 0) {
      fail("expected a distance bias of shape [{}, 2R + 1], got {}", heads, bias);
    }
  }
  return {queries};
}

Values decompose(Builder& b, const Attributes& attributes, const Values& inputs) {
  const TensorType type = b.type(inputs[0]);
  const int64_t heads = attributes.integer("heads");
  const int64_t width = type.fixed(2);
  const auto split_heads = [&](ValueId x, const Integers& order) {
    return b.op("Transpose", {b.op("Reshape", {x, b.integers({0, 0, heads, width / heads})})}, {{"perm", order}});
  };
  ValueId scores = b.op("MatMul", {split_heads(inputs[0], {0, 2, 1, 3}), split_heads(inputs[1], {0, 2, 3, 1})});
  scores = b.op("Mul", {scores, b.scalar(attributes.real("scale"), type.dtype)});
  if (inputs[4] != ValueId::kNone) scores = b.op("Add", {scores, expand_distance_bias(b, inputs)});
  if (inputs[3] != ValueId::kNone) {
    const ValueId bias = mask_to_bias(b, inputs[3], attributes.real("mask_fill"), type.dtype);
    scores = b.op("Add", {scores, b.unsqueeze(bias, {1, 2})});
  }
  const ValueId mixed = b.op("MatMul", {b.op("Softmax", {scores}), split_heads(inputs[2], {0, 2, 1, 3})});
  return {b.op("Reshape", {b.op("Transpose", {mixed}, {{"perm", Integers{0, 2, 1, 3}}}), b.integers({0, 0, width})})};
}

}  // namespace

ValueId mask_to_bias(Builder& b, ValueId key_mask, float mask_fill, DType dtype) {
  return b.op("Mul", {b.op("Sub", {b.scalar(1, dtype), b.cast(key_mask, dtype)}), b.scalar(mask_fill, dtype)});
}

ValueId expand_distance_bias(Builder& b, const Values& inputs) {
  // Every layer's keys have the mask's length, so taking it from there lets the layers share one bias.
  const ValueId key = inputs[3] != ValueId::kNone ? inputs[3] : inputs[1];
  const ValueId query = b.type(inputs[0]).dim(1) == b.type(key).dim(1) ? key : inputs[0];
  const ValueId distance_bias = inputs[4];
  const int64_t reach = b.type(distance_bias).fixed(1) / 2;
  const auto number = [&](int64_t value) { return b.scalar(static_cast<double>(value), DType::kInt64); };
  const ValueId distance = b.op("Sub", {b.positions(key, 1), b.unsqueeze(b.positions(query, 1), {1})});
  const ValueId column =
      b.op("Min", {b.op("Max", {b.op("Add", {distance, number(reach)}), number(0)}), number(2 * reach)});
  return b.op("Gather", {distance_bias, column}, {{"axis", 1}});
}

std::vector<Operator> attention() {
  return {{.name = "Attention",
           .min_inputs = 3,
           .max_inputs = 5,
           .attributes = {{"heads", 1}, {"scale", 1.0F}, {"mask_fill", std::numeric_limits<float>::lowest()}},
           .infer = infer,
           .decompose = decompose}};
}

}  // namespace burnish::ops
