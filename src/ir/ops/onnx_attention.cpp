// ONNX's own Attention.
#include <cmath>

#include "base/arithmetic.h"
#include "ir/ops/attention_forms.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

constexpr ValueId kNone = ValueId::kNone;
constexpr float kScaleByWidth = std::numeric_limits<float>::infinity();

enum Input : uint8_t { kMask = 3, kPastKey, kPastValue, kKeyCounts };

HeadSizes sizes_of(const Attributes& attributes, const TensorType& query, const TensorType& key,
                   const TensorType& value) {
  const bool split = query.rank() == 4;
  if (!split) expect_rank(query, 3);
  expect_rank(key, query.rank());
  expect_rank(value, query.rank());
  const int64_t heads = split ? query.fixed(1) : attributes.integer("q_num_heads");
  const int64_t kv_heads = split ? key.fixed(1) : attributes.integer("kv_num_heads");
  if (kv_heads < 1) fail("expected at least one head of keys, got {}", kv_heads);
  return head_sizes({{"heads", heads}, {"kv_heads", kv_heads}}, query, key, value);
}

Types infer(const TypeQuery& query) {
  const auto& in = query.inputs;
  const Attributes& attributes = query.attributes;
  expect_floating(in[kQuery]);
  expect_floating(in[kValue]);
  expect_same_dtype(in[kQuery], in[kKey]);
  const HeadSizes sizes = sizes_of(attributes, in[kQuery], in[kKey], in[kValue]);
  if (in[kPastKey].present() != in[kPastValue].present()) fail("past_key and past_value must be given together");
  if (in[kKeyCounts].present()) {
    if (in[kPastKey].present()) fail("nonpad_kv_seqlen cannot be given with past_key");
    if (in[kKeyCounts].dtype != DType::kInt64) fail("expected nonpad_kv_seqlen of int64, got {}", in[kKeyCounts]);
    expect_rank(in[kKeyCounts], 1);
  }
  if (in[kMask].present() && (in[kMask].rank() < 1 || in[kMask].rank() > 4))
    fail("expected a mask of rank 1 to 4, got {}", in[kMask]);
  for (const char* name : {"left_window_size", "right_window_size"}) {
    if (attributes.integer(name) < -1) fail("{} must be -1 or more, not {}", name, attributes.integer(name));
  }
  const int64_t mode = attributes.integer("qk_matmul_output_mode");
  if (mode < 0 || mode > 3) fail("expected a qk_matmul_output_mode from 0 to 3, got {}", mode);
  const int64_t precision = attributes.integer("softmax_precision");
  if (precision != 0 && !is_floating(dtype_from_number(precision).value_or(DType::kBool))) {
    fail("the softmax_precision {} is not a floating-point type", precision);
  }
  const TensorType keys = cache_type(in[kPastKey], in[kKey], sizes.kv_heads, sizes.key_size);
  TensorType result{in[kQuery].dtype, in[kQuery].shape};
  if (result.rank() == 4) (*result.shape)[1] = sizes.heads;
  result.shape->back() = checked_multiply(result.rank() == 4 ? 1 : sizes.heads, sizes.value_size);
  return {result,
          keys,
          cache_type(in[kPastValue], in[kValue], sizes.kv_heads, sizes.value_size),
          {result.dtype, Shape{result.dim(0), sizes.heads, result.dim(-2), keys.dim(2)}}};
}

/// The biases of one node. `keys` include the past.
class Masks {
 public:
  Masks(Builder& b, const Attributes& attributes, const Values& inputs, ValueId keys)
      : b_(b),
        attributes_(attributes),
        inputs_(inputs),
        keys_(keys),
        key_axis_(b.type(keys).rank() - 2),
        dtype_(b.type(keys).dtype) {}

  /// From attn_mask, which hides the keys past its end.
  ValueId given() const {
    const ValueId mask = inputs_[kMask];
    if (mask == kNone) return mask;
    const TensorType type = b_.type(mask);
    const ValueId bias =
        type.dtype == DType::kBool ? bias_unless(b_, mask, kMinusInfinity, dtype_) : b_.cast(mask, dtype_);
    if (type.dim(-1) == b_.type(keys_).dim(key_axis_)) return bias;
    const ValueId missing = b_.op("Sub", {axis_size(b_, keys_, key_axis_), axis_size(b_, mask, type.rank() - 1)});
    const ValueId after = b_.op("Max", {missing, b_.integers({0})});
    const ValueId pads = b_.op("Concat", {b_.integers(Integers(2 * type.rank() - 1, 0)), after}, {{"axis", 0}});
    return b_.op("Pad", {bias, pads, b_.scalar(kMinusInfinity, dtype_)});
  }

  /// From nonpad_kv_seqlen, as [B, K].
  ValueId real_keys() const {
    if (inputs_[kKeyCounts] == kNone) return kNone;
    return b_.op("Less", {b_.positions(keys_, key_axis_), b_.unsqueeze(inputs_[kKeyCounts], {1})});
  }

  /// From the window, and from causality if that is asked for.
  ValueId by_distance(bool causal) const {
    const int64_t left = attributes_.integer("left_window_size");
    const int64_t right = causal ? 0 : attributes_.integer("right_window_size");
    if (left < 0 && right < 0) return kNone;
    const ValueId ahead = b_.op("Sub", {b_.positions(keys_, key_axis_), query_positions()});
    const auto within = [&](const char* comparison, int64_t bound) {
      return bias_unless(b_, b_.op(comparison, {ahead, b_.integers({bound})}), kMinusInfinity, dtype_);
    };
    return add_biases(b_, left < 0 ? kNone : within("GreaterOrEqual", -left),
                      right < 0 ? kNone : within("LessOrEqual", right));
  }

 private:
  // Among the keys, as [Q, 1] or [B, 1, Q, 1].
  ValueId query_positions() const {
    const ValueId query = inputs_[kQuery];
    const int64_t axis = b_.type(query).rank() - 2;
    const ValueId own = b_.unsqueeze(b_.positions(query, axis), {1});
    if (inputs_[kPastKey] != kNone) return b_.op("Add", {own, axis_size(b_, inputs_[kPastKey], 2)});
    if (inputs_[kKeyCounts] == kNone) return own;
    return b_.op("Add",
                 {own, b_.op("Sub", {b_.unsqueeze(inputs_[kKeyCounts], {1, 2, 3}), axis_size(b_, query, axis)})});
  }

  Builder& b_;
  const Attributes& attributes_;
  const Values& inputs_;
  ValueId keys_;
  int64_t key_axis_;
  DType dtype_;
};

Values decompose(Builder& b, const Attributes& attributes, const Values& inputs) {
  check_operands(b, infer, attributes, inputs);
  const ValueId query = inputs[kQuery];
  const TensorType type = b.type(query);
  const HeadSizes sizes = sizes_of(attributes, type, b.type(inputs[kKey]), b.type(inputs[kValue]));
  const float given_scale = attributes.real("scale");
  const float scale = given_scale != kScaleByWidth ? given_scale : static_cast<float>(1 / std::sqrt(sizes.key_size));
  const ValueId keys = after_past(b, inputs[kPastKey], inputs[kKey], sizes.kv_heads);
  const ValueId values = after_past(b, inputs[kPastValue], inputs[kValue], sizes.kv_heads);
  const Masks masks(b, attributes, inputs, keys);
  const bool causal = attributes.integer("is_causal") != 0;
  const ValueId real_keys = masks.real_keys();

  // Step by step, for the last output, and for what Burnish's Attention lacks.
  std::array<ValueId, 4> stages;
  stages[0] = attention_scores(b, query, keys, sizes, scale);
  stages[1] = soft_capped(b, stages[0], attributes.real("softcap"));
  ValueId bias = add_biases(b, masks.given(), masks.by_distance(causal));
  if (real_keys != kNone)
    bias = add_biases(b, bias, b.unsqueeze(bias_unless(b, real_keys, kMinusInfinity, type.dtype), {1, 2}));
  stages[2] = add_biases(b, stages[1], bias);
  const int64_t precision = attributes.integer("softmax_precision");
  const DType softmax_type = precision == 0 ? type.dtype : static_cast<DType>(precision);
  stages[3] = b.cast(attention_weights(b, b.cast(stages[2], softmax_type), SoftmaxGuard::kHidden), type.dtype);

  ValueId rows = kNone;
  if (stages[1] != stages[0] || softmax_type != type.dtype) {
    rows = weighted_values(b, stages[3], b.cast(values, type.dtype), sizes);
  } else {
    // Burnish counts back from the last key, and ONNX on from the past.
    const bool aligned = causal && real_keys == kNone && type.dim(-2) == b.type(inputs[kKey]).dim(-2);
    rows = b.op("Attention",
                {query, keys, b.cast(values, type.dtype), real_keys, kNone,
                 add_biases(b, masks.given(), masks.by_distance(causal && !aligned))},
                {{"heads", sizes.heads},
                 {"kv_heads", sizes.kv_heads},
                 {"scale", scale},
                 {"mask_fill", kMinusInfinity},
                 {"causal", aligned ? 1 : 0},
                 {"guard", "hidden"}});
  }
  return {type.rank() == 4 ? heads_first(b, rows, sizes.heads) : rows, heads_first(b, keys, sizes.kv_heads),
          heads_first(b, values, sizes.kv_heads), stages[attributes.integer("qk_matmul_output_mode")]};
}

}  // namespace

std::vector<Operator> onnx_attention() {
  return {{.name = "ai.onnx.Attention",
           .min_inputs = 3,
           .max_inputs = 7,
           // Zero heads or precision: none was given.
           .attributes = {{"q_num_heads", 0},
                          {"kv_num_heads", 0},
                          {"scale", kScaleByWidth},
                          {"is_causal", 0},
                          {"left_window_size", -1},
                          {"right_window_size", -1},
                          {"softcap", 0.0F},
                          {"softmax_precision", 0},
                          {"qk_matmul_output_mode", 0}},
           .infer = infer,
           .decompose = decompose,
           .element_type = [](const TypeQuery& query,
                              size_t output) { return query.inputs[output == 2 ? kValue : kQuery].dtype; },
           .since = 23}};
}

}  // namespace burnish::ops
