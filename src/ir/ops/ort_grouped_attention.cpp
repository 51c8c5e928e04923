// ONNX Runtime's GroupQueryAttention, as its CPU provider computes it.
#include "ir/ops/ort_grouped_attention.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/ops/attention_forms.h"
#include "ir/ops/rotary.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

constexpr ValueId kNone = ValueId::kNone;

using enum grouped_attention::Input;

HeadSizes grouped_sizes(const Attributes& attributes, std::span<const TensorType> in) {
  const int64_t heads = attributes.integer("num_heads");
  const int64_t kv_heads = attributes.integer("kv_num_heads");
  if (heads < 1 || kv_heads < 1) fail("expected at least one head, got {} and {}", heads, kv_heads);
  expect_rank(in[kQuery], 3);
  const Attributes counts = {{"heads", heads}, {"kv_heads", kv_heads}};
  if (in[kKey].present() || in[kValue].present()) return head_sizes(counts, in[kQuery], in[kKey], in[kValue]);
  const int64_t all = checked_add(heads, checked_multiply(kv_heads, 2));
  if (in[kQuery].fixed(2) % all != 0) fail("{} heads do not divide the width of {}", all, in[kQuery]);
  const auto rows = [&](int64_t count) {
    return TensorType{in[kQuery].dtype, Shape{in[kQuery].fixed(2) / all * count}};
  };
  return head_sizes(counts, rows(heads), rows(kv_heads), rows(kv_heads));
}

Types infer_grouped(const TypeQuery& query) {
  const auto& in = query.inputs;
  for (const char* name : {"smooth_softmax", "qk_output"}) expect_unset(query.attributes, name);
  expect_floating(in[kQuery]);
  const HeadSizes sizes = grouped_sizes(query.attributes, in);
  expect_same_size(sizes.key_size, sizes.value_size, "the width of a head");
  if (!in[kLastKeys].present() || !in[kTotalLength].present()) fail("seqlens_k and total_sequence_length are required");
  if (in[kPastKey].present() != in[kPastValue].present()) fail("past_key and past_value must be given together");
  if (query.attributes.integer("do_rotary") != 0) {
    for (const TensorType& table : in.subspan(kCos, 2)) expect_rank(table, 2);
  }
  Dim length = in[kTotalLength].contents && in[kTotalLength].contents->size() == 1 ? in[kTotalLength].contents->front()
                                                                                   : Dim::unknown();
  if (in[kPastKey].present()) {
    expect_rank(in[kPastKey], 4);
    length = maximum(length, in[kPastKey].dim(2));
  }
  if (!length.never_negative()) length = Dim::unknown();
  const TensorType present{in[kQuery].dtype, Shape{in[kQuery].dim(0), sizes.kv_heads, length, sizes.key_size}};
  return {{present.dtype, Shape{present.dim(0), in[kQuery].dim(1), sizes.heads * sizes.key_size}}, present, present};
}

/// Where the tokens of a GroupQueryAttention lie in its cache, in which each sequence has a length of its own.
struct CachePlaces {
  ValueId slots;   // [T]
  ValueId totals;  // [B, 1]
  ValueId pasts;   // [B, 1]
  ValueId fresh;   // How many tokens are new.
  ValueId is_prompt;

  CachePlaces(Builder& b, const Values& inputs) : fresh(axis_size(b, inputs[kQuery], 1)) {
    const ValueId zero = b.scalar(0, DType::kInt64);
    const ValueId one = b.scalar(1, DType::kInt64);
    const ValueId longest = b.op("Reshape", {b.cast(inputs[kTotalLength], DType::kInt64), b.integers({})});
    const ValueId room =
        inputs[kPastKey] == kNone ? longest : b.op("Max", {longest, axis_size(b, inputs[kPastKey], 2)});
    slots = b.op("Range", {zero, room, one});
    totals = b.op("Add", {b.op("Reshape", {b.cast(inputs[kLastKeys], DType::kInt64), b.integers({-1, 1})}), one});
    is_prompt = b.op("Equal", {longest, fresh});
    pasts = b.op("Where", {is_prompt, zero, b.op("Sub", {totals, fresh})});
  }

  /// Each sequence's past, then its new rows, then zeros.
  ValueId updated(Builder& b, ValueId past, ValueId rows, int64_t heads) const {
    const ValueId all = heads_first(b, after_past(b, past, rows, heads), heads);
    const ValueId pool = b.op("Pad", {all, b.integers({0, 0, 0, 0, 0, 0, 1, 0})});
    const ValueId zeros_at = axis_size(b, all, 2);
    const ValueId new_at = b.op("Add", {b.op("Sub", {slots, pasts}), b.op("Sub", {zeros_at, fresh})});
    const ValueId source = b.op("Where", {b.op("Less", {slots, pasts}), slots, b.op("Min", {new_at, zeros_at})});
    const ValueId for_heads = b.op("Expand", {b.unsqueeze(source, {1, 3}), b.integers({1, heads, 1, 1})});
    return b.op("GatherND", {pool, for_heads}, {{"batch_dims", 2}});
  }
};

HeadSizes sizes_of(const Builder& b, const Attributes& attributes, const Values& inputs) {
  return grouped_sizes(attributes, Types{b.type(inputs[kQuery]), b.type(inputs[kKey]), b.type(inputs[kValue])});
}

// The query, key and value, which may arrive side by side in the first input.
Values fresh_rows(Builder& b, const Values& inputs, const HeadSizes& sizes) {
  if (inputs[kKey] != kNone) return {inputs.begin(), inputs.begin() + 3};
  const int64_t wide = sizes.heads * sizes.key_size;
  const int64_t narrow = sizes.kv_heads * sizes.key_size;
  return {some_columns(b, inputs[0], 0, wide), some_columns(b, inputs[0], wide, narrow),
          some_columns(b, inputs[0], wide + narrow, narrow)};
}

Values decompose_grouped(Builder& b, const Attributes& attributes, const Values& inputs) {
  check_operands(b, infer_grouped, attributes, inputs);
  const DType dtype = b.type(inputs[kQuery]).dtype;
  const HeadSizes sizes = sizes_of(b, attributes, inputs);
  Values fresh = fresh_rows(b, inputs, sizes);
  const CachePlaces places(b, inputs);
  const ValueId own_slots = b.op("Add", {places.pasts, b.positions(inputs[kQuery], 1)});  // [B, S]
  if (attributes.integer("do_rotary") != 0) {
    ValueId positions = own_slots;
    if (const ValueId given = inputs[kPositions]; given != kNone) {  // A prompt counts on from the first that is given.
      const ValueId counted = b.op("Add", {own_slots, b.select(b.select(given, 0, 0), 0, 0)});
      positions = b.op("Where", {places.is_prompt, counted, given});
    }
    for (const size_t which : {kQuery, kKey}) {
      fresh[which] = rotate_heads(b, fresh[which], which == kQuery ? sizes.heads : sizes.kv_heads,
                                  b.op("Gather", {inputs[kCos], positions}), b.op("Gather", {inputs[kSin], positions}),
                                  attributes.integer("rotary_interleaved") != 0);
    }
  }
  const ValueId keys = places.updated(b, inputs[kPastKey], fresh[kKey], sizes.kv_heads);
  const ValueId values = places.updated(b, inputs[kPastValue], fresh[kValue], sizes.kv_heads);
  // A query that is padding, after a prompt, sees what the last real one does.
  const ValueId ends = b.op("Min", {b.op("Add", {own_slots, b.integers({1})}), places.totals});
  const ValueId behind = b.op("Sub", {b.unsqueeze(ends, {1, 3}), places.slots});
  ValueId visible = b.op("Greater", {behind, b.integers({0})});
  if (const int64_t window = attributes.integer("local_window_size"); window >= 0) {
    visible = b.op("And", {visible, b.op("LessOrEqual", {behind, b.integers({window})})});
  }
  ValueId bias = bias_unless(b, visible, kMinusInfinity, dtype);
  if (const ValueId given = inputs[kGroupedBias]; given != kNone) {  // It ends with the tokens, before the cache may.
    const ValueId last = b.op("Sub", {axis_size(b, given, 3), b.integers({1})});
    bias = add_biases(b, bias, b.op("Gather", {given, b.op("Min", {places.slots, last})}, {{"axis", 3}}));
  }
  const float scale = ort_scale(attributes, sizes);
  if (attributes.real("softcap") > 0) {
    const ValueId scores =
        soft_capped(b, attention_scores(b, fresh[kQuery], keys, sizes, scale), attributes.real("softcap"));
    return {weighted_values(b, attention_weights(b, add_biases(b, scores, bias), SoftmaxGuard::kHidden), values, sizes),
            keys, values};
  }
  return {b.op("Attention", {fresh[kQuery], keys, values, kNone, kNone, bias},
               {{"heads", sizes.heads}, {"kv_heads", sizes.kv_heads}, {"scale", scale}, {"guard", "hidden"}}),
          keys, values};
}

}  // namespace

Values grouped_attention::without_padding(Builder& b, const Attributes& attributes, const Values& inputs) {
  const HeadSizes sizes = sizes_of(b, attributes, inputs);
  Values operands = fresh_rows(b, inputs, sizes);
  operands.insert(operands.end(), {inputs[kPastKey], inputs[kPastValue], kNone});
  if (attributes.integer("do_rotary") != 0) {
    const ValueId past = length_of(b, inputs[kPastKey], 2);
    const ValueId total = b.op("Add", {past, length_of(b, inputs[kQuery], 1)});
    const ValueId positions = b.unsqueeze(b.op("Range", {past, total, b.scalar(1, DType::kInt64)}), {0});
    for (const Input table : {kCos, kSin}) operands.push_back(b.op("Gather", {inputs[table], positions}));
  }
  return b.node(*find_operator("DecoderAttention"), operands,
                {{"heads", sizes.heads},
                 {"kv_heads", sizes.kv_heads},
                 {"scale", ort_scale(attributes, sizes)},
                 {"softcap", attributes.real("softcap")},
                 {"window", std::max<int64_t>(attributes.integer("local_window_size"), 0)},
                 {"interleaved", attributes.integer("rotary_interleaved")}});
}

std::vector<Operator> ort_grouped_attention() {
  return {
      {.name = "com.microsoft.GroupQueryAttention",
       .max_inputs = kInputs,
       .attributes = {{"num_heads", 0},
                      {"kv_num_heads", 0},
                      {"scale", 0.0F},
                      {"softcap", 0.0F},
                      {"local_window_size", -1},
                      {"do_rotary", 0},
                      {"rotary_interleaved", 0},
                      {"smooth_softmax", -1},
                      {"qk_output", 0}},
       .infer = infer_grouped,
       .decompose = decompose_grouped,
       .since = 1},
  };
}

}  // namespace burnish::ops
