// Never as GroupQueryAttention, which takes each row's length in place of its mask, and so is silently wrong for left
// padding. With a bias it is right, but older releases have no such input, and none takes a batch of several new
// tokens after a past.
#include "ir/ops/decoder_attention.h"

#include "ir/ops/attention_forms.h"
#include "ir/ops/rotary.h"
#include "targets/fusions/fuser.h"

namespace burnish::fusing {
namespace {

namespace slot = ops::decoder_attention;

class DecoderFusion {
 public:
  DecoderFusion(Fuser& b, const Node& node)
      : b_(b),
        attributes_(node.attributes),
        inputs_(b.mapped(node.inputs)),
        sizes_(ops::head_sizes(attributes_, b.type(inputs_[0]), b.type(inputs_[1]), b.type(inputs_[2]))),
        group_(sizes_.heads / sizes_.kv_heads),
        rows_(length_of(inputs_[slot::kQuery], 0)),
        fresh_(length_of(inputs_[slot::kQuery], 1)) {
    inputs_.resize(slot::kInputs, kNone);
  }

  Values outputs() {
    turn(slot::kQuery, sizes_.heads);
    turn(slot::kKey, sizes_.kv_heads);
    inputs_[slot::kCos] = inputs_[slot::kSin] = kNone;
    if (attributes_.real("softcap") > 0 || inputs_[slot::kDistanceBias] != kNone || slot::has_half_cache(attributes_))
      return b_.node(*find_operator("DecoderAttention"), inputs_, attributes_);
    const ValueId keys = cache(slot::kPastKey, slot::kKey);
    const ValueId values = cache(slot::kPastValue, slot::kValue);
    return {attend(keys, values), keys, values};
  }

 private:
  // Sizes are vectors of one element, from which shapes are joined.
  ValueId length_of(ValueId value, int64_t axis) { return b_.unsqueeze(ops::length_of(b_, value, axis), {0}); }
  ValueId size(int64_t value) { return b_.integers({value}); }
  ValueId shape(Values sizes) { return b_.op("Concat", std::move(sizes), {{"axis", 0}}); }
  ValueId reshaped(ValueId x, Values sizes) { return b_.op("Reshape", {x, shape(std::move(sizes))}); }
  ValueId number(int64_t value) { return b_.scalar(static_cast<double>(value), DType::kInt64); }
  ValueId range(ValueId first, ValueId end) { return b_.op("Range", {first, end, number(1)}); }
  ValueId folded_length() { return group_ == 1 ? fresh_ : b_.op("Mul", {fresh_, size(group_)}); }

  void turn(slot::Input operand, int64_t heads) {
    const ValueId cos = inputs_[slot::kCos];
    if (cos == kNone) return;
    ValueId& x = inputs_[operand];
    const ValueId fused = b_.type(cos).dim(0) == b_.type(x).dim(0) ? fused_rotary(x, heads) : kNone;
    x = fused != kNone
            ? fused
            : ops::rotate_heads(b_, x, heads, cos, inputs_[slot::kSin], attributes_.integer("interleaved") != 0);
  }

  // The kernel looks positions up in a table, so each token's own angles are made a row of one.
  ValueId fused_rotary(ValueId x, int64_t heads) {
    const int64_t pairs = b_.type(inputs_[slot::kCos]).fixed(2);
    const auto table = [&](slot::Input angles) {
      return b_.op("Reshape", {inputs_[angles], b_.integers({-1, pairs})});
    };
    const ValueId count = b_.select(b_.op("Mul", {rows_, fresh_}), 0, 0);
    const ValueId places = reshaped(range(number(0), count), {rows_, fresh_});
    return b_.fused("RotaryEmbedding", {x, places, table(slot::kCos), table(slot::kSin)},
                    {{"interleaved", attributes_.integer("interleaved")},
                     {"num_heads", heads},
                     {"rotary_embedding_dim", 2 * pairs == sizes_.key_size ? 0 : 2 * pairs}});
  }

  ValueId cache(slot::Input past, slot::Input fresh) {
    return ops::after_past(b_, inputs_[past], ops::heads_first(b_, inputs_[fresh], sizes_.kv_heads), sizes_.kv_heads);
  }

  // [B or 1, S, P + S]. No row is empty, so an infinite fill gives no NaN, and is the same in every type.
  ValueId visible_keys() {
    const ValueId past = inputs_[slot::kPastKey] == kNone ? number(0) : ops::length_of(b_, inputs_[slot::kPastKey], 2);
    const ValueId total = b_.op("Add", {past, ops::length_of(b_, inputs_[slot::kQuery], 1)});
    const ValueId age = b_.op("Sub", {b_.unsqueeze(range(past, total), {0, 2}), range(number(0), total)});
    ValueId visible = b_.op("Greater", {age, number(-1)});
    if (const int64_t window = attributes_.integer("window"); window > 0) {
      visible = b_.op("And", {visible, b_.op("Less", {age, number(window)})});
    }
    if (inputs_[slot::kKeyMask] == kNone) return visible;
    visible = b_.op("And", {visible, b_.unsqueeze(b_.cast(inputs_[slot::kKeyMask], DType::kBool), {1})});
    const ValueId sees_any = b_.cast(b_.op("ReduceMax", {b_.cast(visible, DType::kInt32), size(2)}), DType::kBool);
    return b_.op("Or", {visible, b_.op("And", {b_.op("Not", {sees_any}), b_.op("Equal", {age, number(0)})})});
  }

  // [B, heads, S * group, P + S]
  ValueId bias_for(int64_t heads) {
    const DType dtype = b_.type(inputs_[slot::kQuery]).dtype;
    const ValueId bias = b_.unsqueeze(ops::bias_unless(b_, visible_keys(), ops::kMinusInfinity, dtype), {1, 3});
    const ValueId total = b_.unsqueeze(ops::axis_size(b_, bias, 4), {0});
    const ValueId repeated = b_.op("Expand", {bias, shape({rows_, size(heads), fresh_, size(group_), total})});
    return reshaped(repeated, {rows_, size(heads), folded_length(), total});
  }

  // Swaps the two axes that lie between the positions and a head's elements.
  ValueId swapped(ValueId x, int64_t outer, int64_t inner, int64_t width, ValueId length, int64_t new_width) {
    if (group_ == 1) return x;
    const ValueId apart = reshaped(x, {rows_, fresh_, size(outer), size(inner), size(width)});
    return reshaped(b_.op("Transpose", {apart}, {{"perm", Integers{0, 1, 3, 2, 4}}}), {rows_, length, size(new_width)});
  }

  // Query heads that share keys become more queries of one head, so that no cache is repeated for them.
  ValueId attend(ValueId keys, ValueId values) {
    const auto [heads, kv_heads, key_size, value_size] = sizes_;
    const float scale = attributes_.real("scale");
    ValueId query = swapped(inputs_[slot::kQuery], kv_heads, group_, key_size, folded_length(), kv_heads * key_size);
    // Not a bias that is broadcast over the heads, for which ONNX Runtime 1.20 gives wrong answers.
    ValueId result = b_.fused("MultiHeadAttention", {query, keys, values, kNone, kNone, bias_for(kv_heads)},
                              {{"num_heads", kv_heads}, {"scale", scale}});
    if (result == kNone) {
      // In a narrow type the unscaled products could overflow.
      if (b_.narrows()) query = b_.op("Mul", {query, b_.scalar(scale, b_.type(query).dtype)});
      result = b_.op("Attention", {query, keys, values, kNone, kNone, bias_for(1)},
                     {{"heads", kv_heads}, {"scale", b_.narrows() ? 1.0F : scale}});
    }
    return swapped(result, group_, kv_heads, value_size, fresh_, heads * value_size);
  }

  Fuser& b_;
  const Attributes& attributes_;
  Values inputs_;
  ops::HeadSizes sizes_;
  int64_t group_;
  ValueId rows_;
  ValueId fresh_;
};

}  // namespace

bool fuse_decoder_attention(Fuser& b, const Node& node) {
  if (!node.is("DecoderAttention") || !b.has_rank(node.output(), 3)) return false;
  b.replace(node, DecoderFusion(b, node).outputs());
  return true;
}

}  // namespace burnish::fusing
