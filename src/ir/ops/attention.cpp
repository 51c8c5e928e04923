#include "ir/ops/attention.h"

#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "ir/ops/attention_forms.h"
#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

constexpr ValueId kNone = ValueId::kNone;

int64_t size_of_head(const TensorType& operand, int64_t heads) {
  if (operand.rank() == 4) {
    expect_same_size(operand.dim(1), heads, "the number of heads");
    return operand.fixed(3);
  }
  if (operand.fixed(-1) % heads != 0) fail("{} heads do not divide the width of {}", heads, operand);
  return operand.fixed(-1) / heads;
}

void expect_repeats_into(const Dim& part, const Dim& whole, std::string_view what) {
  if (part != 1) expect_same_size(whole, part, what);
}

void expect_per_score(const TensorType& operand, const Shape& scores) {
  if (operand.rank() > 4) fail("expected a bias or gate of rank 4 or less, got {}", operand);
  constexpr std::array kAxes = {"the batch size", "the number of heads", "the number of queries", "the number of keys"};
  for (int64_t axis = 4 - operand.rank(); axis < 4; ++axis) {
    expect_repeats_into(operand.dim(axis - 4), scores[axis], kAxes[axis]);
  }
}

Types infer(const TypeQuery& query) {
  const TensorType& queries = query.inputs[kQuery];
  const TensorType& keys = query.inputs[kKey];
  expect_floating(queries);
  softmax_guard(query.attributes);
  for (const TensorType& input : query.inputs.first(3)) {
    if (input.rank() != 4) expect_rank(input, 3);
    expect_same_dtype(queries, input);
    expect_repeats_into(input.dim(0), queries.dim(0), "the batch size");
  }
  const HeadSizes sizes = head_sizes(query.attributes, queries, keys, query.inputs[kValue]);
  expect_same_size(keys.dim(-2), query.inputs[kValue].dim(-2), "the number of keys");
  if (const TensorType& mask = query.inputs[kKeyMask]; mask.present()) {
    expect_rank(mask, 2);
    expect_repeats_into(mask.dim(0), queries.dim(0), "the batch size");
    expect_same_size(keys.dim(-2), mask.dim(1), "the number of keys");
  }
  if (const TensorType& bias = query.inputs[kDistanceBias]; bias.present()) {
    expect_rank(bias, 2);
    expect_same_dtype(queries, bias);
    if (bias.fixed(0) != sizes.heads || bias.fixed(1) % 2 == 0) {
      fail("expected a distance bias of shape [{}, 2R + 1], got {}", sizes.heads, bias);
    }
  }
  const Shape scores = {queries.dim(0), sizes.heads, queries.dim(-2), keys.dim(-2)};
  if (const TensorType& bias = query.inputs[kBias]; bias.present()) {
    expect_same_dtype(queries, bias);
    expect_per_score(bias, scores);
  }
  if (const TensorType& gate = query.inputs[kGate]; gate.present()) {
    if (gate.dtype != DType::kBool) fail("expected a boolean gate, got {}", gate);
    expect_per_score(gate, scores);
  }
  return {{queries.dtype, Shape{scores[0], scores[2], checked_multiply(sizes.heads, sizes.value_size)}}};
}

ValueId in_order(Builder& b, ValueId x, const Integers& order) { return b.op("Transpose", {x}, {{"perm", order}}); }

ValueId heads_apart(Builder& b, ValueId x, int64_t heads) {
  return b.op("Reshape", {x, b.integers({0, 0, heads, size_of_head(b.type(x), heads)})});
}

// [B, heads, K, D] from a key or value.
ValueId for_each_query_head(Builder& b, ValueId x, const HeadSizes& sizes) {
  const ValueId own = heads_first(b, x, sizes.kv_heads);
  if (sizes.kv_heads == sizes.heads || sizes.kv_heads == 1) return own;
  Integers shared(sizes.heads);
  for (int64_t head = 0; head < sizes.heads; ++head) shared[head] = head / (sizes.heads / sizes.kv_heads);
  return b.op("Gather", {own, b.integers(shared)}, {{"axis", 1}});
}

// Values with as many positions as the queries and the keys have, on their axis 1 or 2.
struct Lengths {
  ValueId query;
  ValueId key;
  int64_t query_axis;
  int64_t key_axis;

  // Every layer's keys have the mask's length, so taking it from there lets the layers share what is made of it.
  Lengths(const Builder& b, const Values& inputs)
      : query(inputs[kQuery]),
        key(inputs[kKeyMask] != kNone ? inputs[kKeyMask] : inputs[kKey]),
        query_axis(b.type(query).rank() - 2),
        key_axis(b.type(key).rank() == 4 ? 2 : 1) {
    if (b.type(query).dim(query_axis) != b.type(key).dim(key_axis)) return;
    query = key;
    query_axis = key_axis;
  }

  // k - q, as [Q, K].
  ValueId distances(Builder& b) const {
    return b.op("Sub", {b.positions(key, key_axis), b.unsqueeze(b.positions(query, query_axis), {1})});
  }
};

// kNone where there is no mask of either kind.
ValueId masking_bias(Builder& b, const Attributes& attributes, const Values& inputs, DType dtype) {
  const float fill = attributes.real("mask_fill");
  const ValueId mask = inputs[kKeyMask];
  const ValueId by_key = mask == kNone ? kNone : b.unsqueeze(mask_to_bias(b, mask, fill, dtype), {1, 2});
  if (attributes.integer("causal") == 0) return by_key;
  const Lengths lengths(b, inputs);
  const ValueId past =
      b.op("Sub", {axis_size(b, lengths.key, lengths.key_axis), axis_size(b, lengths.query, lengths.query_axis)});
  const ValueId future = b.op("Greater", {lengths.distances(b), past});
  return b.op("Where", {future, b.scalar(fill, dtype), by_key != kNone ? by_key : b.scalar(0, dtype)});
}

Values decompose(Builder& b, const Attributes& attributes, const Values& inputs) {
  return {attend_in_steps(b, attributes, inputs, [](ValueId scores) { return scores; })};
}

}  // namespace

ValueId attend_in_steps(Builder& b, const Attributes& attributes, const Values& inputs,
                        FunctionRef<ValueId(ValueId scores)> stored) {
  const DType dtype = b.type(inputs[kQuery]).dtype;
  const HeadSizes sizes = head_sizes(attributes, b.type(inputs[kQuery]), b.type(inputs[kKey]), b.type(inputs[kValue]));
  ValueId scores = stored(attention_scores(b, inputs[kQuery], inputs[kKey], sizes, attributes.real("scale")));
  if (inputs[kGate] != kNone) scores = b.op("Where", {inputs[kGate], scores, b.scalar(0, dtype)});
  if (inputs[kDistanceBias] != kNone) scores = b.op("Add", {scores, expand_distance_bias(b, inputs)});
  for (const ValueId bias : {inputs[kBias], masking_bias(b, attributes, inputs, dtype)}) {
    if (bias != kNone) scores = b.op("Add", {scores, bias});
  }
  return weighted_values(b, attention_weights(b, scores, softmax_guard(attributes)), inputs[kValue], sizes);
}

SoftmaxGuard softmax_guard(const Attributes& attributes) {
  constexpr std::array<std::string_view, 3> kNames = {"none", "hidden", "nan"};
  const auto* found = std::ranges::find(kNames, attributes.string("guard"));
  if (found == kNames.end()) fail("expected a guard among {}, got '{}'", join(kNames), attributes.string("guard"));
  return static_cast<SoftmaxGuard>(found - kNames.begin());
}

HeadSizes head_sizes(const Attributes& attributes, const TensorType& query, const TensorType& key,
                     const TensorType& value) {
  constexpr int64_t kMaxHeads = 1 << 16;  // The decomposition lists them.
  const int64_t heads = attributes.integer("heads");
  const int64_t kv_heads = attributes.integer("kv_heads") == 0 ? heads : attributes.integer("kv_heads");
  if (heads < 1 || heads > kMaxHeads) fail("expected from 1 to {} heads, got {}", kMaxHeads, heads);
  if (kv_heads < 1 || heads % kv_heads != 0) fail("{} heads cannot share {} heads of keys", heads, kv_heads);
  expect_same_size(size_of_head(query, heads), size_of_head(key, kv_heads), "the width of a head");
  return {heads, kv_heads, size_of_head(key, kv_heads), size_of_head(value, kv_heads)};
}

bool is_bidirectional_over_rows(const Graph& graph, const Node& attention) {
  const auto is_rows = [&](ValueId operand) { return graph.type(operand).shape && graph.type(operand).rank() == 3; };
  return attention.attributes.integer("causal") == 0 && attention.input(kBias) == kNone &&
         attention.input(kGate) == kNone && std::ranges::all_of(std::span(attention.inputs).first(3), is_rows);
}

ValueId heads_first(Builder& b, ValueId x, int64_t heads) {
  return b.type(x).rank() == 4 ? x : in_order(b, heads_apart(b, x, heads), {0, 2, 1, 3});
}

ValueId heads_merged(Builder& b, ValueId x) {
  const int64_t width = checked_multiply(b.type(x).fixed(1), b.type(x).fixed(3));
  return b.op("Reshape", {in_order(b, x, {0, 2, 1, 3}), b.integers({0, 0, width})});
}

ValueId axis_size(Builder& b, ValueId x, int64_t axis) { return b.select(b.op("Shape", {x}), 0, axis); }

ValueId mask_to_bias(Builder& b, ValueId key_mask, float mask_fill, DType dtype) {
  const ValueId zero = b.scalar(0, dtype);
  const ValueId fill = b.scalar(mask_fill, dtype);
  if (b.type(key_mask).dtype == DType::kBool) return b.op("Where", {key_mask, zero, fill});
  const ValueId hidden = b.op("Sub", {b.scalar(1, dtype), b.cast(key_mask, dtype)});
  const ValueId bias = b.op("Mul", {hidden, fill});
  return std::isinf(mask_fill) ? b.op("Where", {b.op("Equal", {hidden, zero}), zero, bias}) : bias;
}

ValueId expand_distance_bias(Builder& b, const Values& inputs) {
  const int64_t reach = b.type(inputs[kDistanceBias]).fixed(1) / 2;
  const auto number = [&](int64_t value) { return b.scalar(static_cast<double>(value), DType::kInt64); };
  const ValueId distance = Lengths(b, inputs).distances(b);
  const ValueId column =
      b.op("Min", {b.op("Max", {b.op("Add", {distance, number(reach)}), number(0)}), number(2 * reach)});
  return b.op("Gather", {inputs[kDistanceBias], column}, {{"axis", 1}});
}

ValueId attention_scores(Builder& b, ValueId query, ValueId key, const HeadSizes& sizes, float scale) {
  const DType dtype = b.type(query).dtype;
  const ValueId left = heads_first(b, query, sizes.heads);
  const ValueId right = b.type(key).rank() == 3 && sizes.kv_heads == sizes.heads
                            ? in_order(b, heads_apart(b, key, sizes.heads), {0, 2, 3, 1})
                            : in_order(b, for_each_query_head(b, key, sizes), {0, 1, 3, 2});
  if (scale == 1) return b.op("MatMul", {left, right});
  if (bit_width(dtype) >= 32 || scale < 0) return b.op("Mul", {b.op("MatMul", {left, right}), b.scalar(scale, dtype)});
  // The unscaled product could overflow a narrow type.
  const ValueId root = b.scalar(std::sqrt(scale), dtype);
  return b.op("MatMul", {b.op("Mul", {left, root}), b.op("Mul", {right, root})});
}

ValueId attention_weights(Builder& b, ValueId scores, SoftmaxGuard guard) {
  const DType dtype = b.type(scores).dtype;
  const ValueId weights = b.op("Softmax", {scores});
  if (guard == SoftmaxGuard::kNone) return weights;
  const ValueId dropped = guard == SoftmaxGuard::kNan
                              ? b.op("IsNaN", {weights})
                              : b.op("Equal", {scores, b.scalar(-std::numeric_limits<double>::infinity(), dtype)});
  return b.op("Where", {dropped, b.scalar(0, dtype), weights});
}

ValueId weighted_values(Builder& b, ValueId weights, ValueId value, const HeadSizes& sizes) {
  const ValueId mixed = in_order(b, b.op("MatMul", {weights, for_each_query_head(b, value, sizes)}), {0, 2, 1, 3});
  return b.op("Reshape", {mixed, b.integers({0, 0, sizes.heads * sizes.value_size})});
}

std::vector<Operator> attention() {
  std::vector<Operator> family = {{.name = "Attention",
                                   .min_inputs = 3,
                                   .max_inputs = kAttentionInputs,
                                   .attributes = {{"heads", 1},
                                                  {"kv_heads", 0},  // As many as `heads`.
                                                  {"scale", 1.0F},
                                                  {"mask_fill", std::numeric_limits<float>::lowest()},
                                                  {"causal", 0},
                                                  {"guard", "none"}},
                                   .infer = infer,
                                   .decompose = decompose}};
  for (const auto forms : {cached_attention, onnx_attention, ort_attention, ort_grouped_attention, rotary}) {
    std::ranges::move(forms(), std::back_inserter(family));
  }
  return family;
}

}  // namespace burnish::ops
