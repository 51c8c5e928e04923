#include "ir/ops/decoder_attention.h"

#include "base/arithmetic.h"
#include "ir/ops/attention_forms.h"
#include "ir/ops/rotary.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace decoder_attention {
namespace {

constexpr ValueId kNone = ValueId::kNone;

void check_tables(const TypeQuery& query, const HeadSizes& sizes) {
  const TensorType& rows = query.inputs[kQuery];
  if (query.inputs[kCos].present() != query.inputs[kSin].present()) fail("expected both cosines and sines, or neither");
  if (!query.inputs[kCos].present()) return;
  for (const TensorType& table : query.inputs.subspan(kCos, 2)) {
    expect_rank(table, 3);
    expect_same_dtype(rows, table);
    if (table.dim(0) != 1) expect_same_size(rows.dim(0), table.dim(0), "the batch size");
    expect_same_size(rows.dim(1), table.dim(1), "the number of new positions");
    expect_same_size(query.inputs[kCos].dim(2), table.dim(2), "the width of the tables");
    if (table.fixed(2) < 1 || table.fixed(2) > sizes.key_size / 2) {
      fail("a table of shape {} cannot turn heads of {}", table.dims(), sizes.key_size);
    }
  }
}

Types infer(const TypeQuery& query) {
  const TensorType& rows = query.inputs[kQuery];
  expect_floating(rows);
  has_half_cache(query.attributes);
  for (const TensorType& input : query.inputs.first(3)) {
    expect_rank(input, 3);
    expect_same_dtype(rows, input);
    expect_same_size(rows.dim(0), input.dim(0), "the batch size");
    expect_same_size(rows.dim(1), input.dim(1), "the number of new positions");
  }
  const HeadSizes sizes = head_sizes(query.attributes, rows, query.inputs[kKey], query.inputs[kValue]);
  if (query.inputs[kPastKey].present() != query.inputs[kPastValue].present()) fail("expected both caches, or neither");
  const TensorType keys = cache_type(query.inputs[kPastKey], query.inputs[kKey], sizes.kv_heads, sizes.key_size);
  const TensorType values =
      cache_type(query.inputs[kPastValue], query.inputs[kValue], sizes.kv_heads, sizes.value_size);
  expect_same_size(keys.dim(2), values.dim(2), "the length of the caches");
  if (const TensorType& mask = query.inputs[kKeyMask]; mask.present()) {
    expect_rank(mask, 2);
    expect_same_size(rows.dim(0), mask.dim(0), "the batch size");
    expect_same_size(keys.dim(2), mask.dim(1), "the length of the mask, which covers the past and the new positions");
  }
  check_tables(query, sizes);
  if (const TensorType& bias = query.inputs[kDistanceBias]; bias.present()) {
    expect_rank(bias, 2);
    expect_same_dtype(rows, bias);
    if (bias.fixed(0) != sizes.heads || bias.fixed(1) % 2 == 0) {
      fail("expected a distance bias of shape [{}, 2R + 1], got {}", sizes.heads, bias);
    }
  }
  return {{rows.dtype, Shape{rows.dim(0), rows.dim(1), checked_multiply(sizes.heads, sizes.value_size)}}, keys, values};
}

// k - q, as [S, P + S].
ValueId distances(Builder& b, const Values& inputs) {
  const ValueId zero = b.scalar(0, DType::kInt64);
  const ValueId one = b.scalar(1, DType::kInt64);
  const ValueId past = inputs[kPastKey] == kNone ? zero : length_of(b, inputs[kPastKey], 2);
  const ValueId total = b.op("Add", {past, length_of(b, inputs[kQuery], 1)});
  return b.op("Sub", {b.op("Range", {zero, total, one}), b.unsqueeze(b.op("Range", {past, total, one}), {1})});
}

ValueId score_bias(Builder& b, const Attributes& attributes, const Values& inputs, DType dtype) {
  const auto number = [&](int64_t value) { return b.scalar(static_cast<double>(value), DType::kInt64); };
  const ValueId distance = distances(b, inputs);
  ValueId hidden = b.op("Greater", {distance, number(0)});
  if (const int64_t window = attributes.integer("window"); window > 0) {
    hidden = b.op("Or", {hidden, b.op("Less", {distance, number(1 - window)})});
  }
  if (const ValueId mask = inputs[kKeyMask]; mask != kNone) {
    hidden = b.op("Or", {hidden, b.unsqueeze(b.op("Not", {b.cast(mask, DType::kBool)}), {1, 2})});
  }
  // Its own key, when hidden, still outweighs all others that are. A score can be added to either and stay finite.
  const double fill = dtype == DType::kFloat16 ? -32768 : 2.0 * kHidingBias;
  const ValueId fills =
      b.op("Where", {b.op("Equal", {distance, number(0)}), b.scalar(fill / 2, dtype), b.scalar(fill, dtype)});
  const ValueId bias = b.op("Where", {hidden, fills, b.scalar(0, dtype)});
  if (inputs[kDistanceBias] == kNone) return bias;
  const int64_t reach = b.type(inputs[kDistanceBias]).fixed(1) / 2;
  const ValueId column =
      b.op("Min", {b.op("Max", {b.op("Add", {distance, number(reach)}), number(0)}), number(2 * reach)});
  return b.op("Add", {b.op("Gather", {inputs[kDistanceBias], column}, {{"axis", 1}}), bias});
}

ValueId as_cached(Builder& b, const Attributes& attributes, ValueId cache) {
  if (!has_half_cache(attributes)) return cache;
  const DType dtype = b.type(cache).dtype;
  const ValueId clipped = b.op("Clip", {cache, b.scalar(-kLargestHalf, dtype), b.scalar(kLargestHalf, dtype)});
  return b.cast(b.cast(clipped, DType::kFloat16), dtype);
}

Values decompose(Builder& b, const Attributes& attributes, const Values& inputs) {
  check_operands(b, infer, attributes, inputs);
  const DType dtype = b.type(inputs[kQuery]).dtype;
  const HeadSizes sizes = head_sizes(attributes, b.type(inputs[kQuery]), b.type(inputs[kKey]), b.type(inputs[kValue]));
  const auto turned = [&](ValueId rows, int64_t heads) {
    const ValueId x = heads_first(b, rows, heads);
    if (inputs[kCos] == kNone) return x;
    return rotate_heads(b, x, heads, inputs[kCos], inputs[kSin], attributes.integer("interleaved") != 0);
  };
  const ValueId query = turned(inputs[kQuery], sizes.heads);
  const auto joined = [&](Input past, ValueId fresh) {
    return as_cached(b, attributes, after_past(b, inputs[past], fresh, sizes.kv_heads));
  };
  const ValueId keys = joined(kPastKey, turned(inputs[kKey], sizes.kv_heads));
  const ValueId values = joined(kPastValue, heads_first(b, inputs[kValue], sizes.kv_heads));
  const ValueId bias = score_bias(b, attributes, inputs, dtype);
  const float scale = attributes.real("scale");
  if (attributes.real("softcap") > 0) {
    const ValueId scores = soft_capped(b, attention_scores(b, query, keys, sizes, scale), attributes.real("softcap"));
    const ValueId weights = attention_weights(b, b.op("Add", {scores, bias}), SoftmaxGuard::kNone);
    return {weighted_values(b, weights, values, sizes), keys, values};
  }
  return {b.op("Attention", {query, keys, values, kNone, kNone, bias},
               {{"heads", sizes.heads}, {"kv_heads", sizes.kv_heads}, {"scale", scale}}),
          keys, values};
}

}  // namespace

bool has_half_cache(const Attributes& attributes) {
  const std::string& type = attributes.string("cache_type");
  if (type != "float32" && type != "float16") fail("expected a cache_type of float32 or float16, got '{}'", type);
  return type == "float16";
}

}  // namespace decoder_attention

std::vector<Operator> cached_attention() {
  return {{.name = "DecoderAttention",
           .min_inputs = 3,
           .max_inputs = decoder_attention::kInputs,
           .attributes = {{"heads", 1},
                          {"kv_heads", 0},  // As many as `heads`.
                          {"scale", 1.0F},
                          {"softcap", 0.0F},
                          {"window", 0},
                          {"interleaved", 0},
                          {"cache_type", "float32"}},
           .infer = decoder_attention::infer,
           .decompose = decoder_attention::decompose}};
}

}  // namespace burnish::ops
