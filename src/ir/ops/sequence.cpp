#include "ir/ops/sequence.h"

#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

Types infer_zero_padding(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const TensorType& mask = query.inputs[1];
  expect_rank(mask, 2);
  if (mask.dim(0) != 1) expect_same_size(x.dim(0), mask.dim(0), "the batch size");
  expect_same_size(x.dim(1), mask.dim(1), "the sequence length");
  return same_as_floating_input(query);
}

ValueId is_padding(Builder& b, ValueId mask) { return b.op("Equal", {mask, b.scalar(0, b.type(mask).dtype)}); }

ValueId fill_padding(Builder& b, ValueId x, ValueId mask, double fill) {
  const TensorType type = b.type(x);
  ValueId padding = is_padding(b, mask);
  for (int64_t axis = 2; axis < type.rank(); ++axis) padding = b.unsqueeze(padding, {axis});
  return b.op("Where", {padding, b.scalar(fill, type.dtype), x});
}

Values decompose_zero_padding(Builder& b, const Attributes& /*attributes*/, const Values& inputs) {
  return {fill_padding(b, inputs[0], inputs[1], 0)};
}

Types infer_pool(const TypeQuery& query) {
  pool_mode(query.attributes);
  const TensorType x = infer_zero_padding(query)[0];
  expect_rank(x, 3);
  return {{x.dtype, Shape{x.dim(0), x.dim(2)}}};
}

// One at the first real token from the start or the end, and zero elsewhere.
ValueId mark_outermost(Builder& b, ValueId mask, bool from_end) {
  const ValueId one = b.scalar(1, DType::kInt64);
  const ValueId real = b.cast(b.op("Not", {is_padding(b, mask)}), DType::kInt64);
  const ValueId seen = b.op("CumSum", {real, one}, {{"reverse", from_end ? 1 : 0}});
  return b.op("Mul", {real, b.cast(b.op("Equal", {seen, one}), DType::kInt64)});
}

Values decompose_pool(Builder& b, const Attributes& attributes, const Values& inputs) {
  const PoolMode mode = pool_mode(attributes);
  const ValueId x = inputs[0];
  const DType dtype = b.type(x).dtype;
  const auto over_tokens = [&](std::string_view op, ValueId value) {
    return b.op(op, {value, b.integers({1})}, {{"keepdims", 0}});
  };
  if (mode == PoolMode::kMax) {
    const ValueId largest = over_tokens("ReduceMax", fill_padding(b, x, inputs[1], kMaxPoolFloor));
    return {b.op("Max", {largest, b.scalar(kMaxPoolFloor, dtype)})};
  }
  const bool picks = mode == PoolMode::kFirst || mode == PoolMode::kLast;
  const ValueId chosen = picks ? mark_outermost(b, inputs[1], mode == PoolMode::kLast) : inputs[1];
  const ValueId weights = b.unsqueeze(b.cast(chosen, dtype), {2});
  const ValueId sum = over_tokens("ReduceSum", b.op("Mul", {x, weights}));
  if (picks) return {sum};
  const ValueId total = b.op("Max", {over_tokens("ReduceSum", weights), b.scalar(kLeastPoolWeight, dtype)});
  return {b.op("Div", {sum, mode == PoolMode::kMean ? total : b.op("Sqrt", {total})})};
}

}  // namespace

PoolMode pool_mode(const Attributes& attributes) {
  constexpr std::array<std::string_view, 5> kNames = {"mean", "mean_sqrt", "max", "first", "last"};
  const auto* found = std::ranges::find(kNames, attributes.string("mode"));
  if (found == kNames.end()) fail("expected a mode among {}, got '{}'", join(kNames), attributes.string("mode"));
  return static_cast<PoolMode>(found - kNames.begin());
}

std::vector<Operator> sequence() {
  return {
      {.name = "ZeroPadding",
       .min_inputs = 2,
       .max_inputs = 2,
       .infer = infer_zero_padding,
       .decompose = decompose_zero_padding},
      {.name = "Pool",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"mode", "mean"}},
       .infer = infer_pool,
       .decompose = decompose_pool},
  };
}

}  // namespace burnish::ops
