#include "models/decoder/stack.h"

#include "ir/caches.h"
#include "ir/ops/rotary.h"
#include "models/axes.h"
#include "models/distance_bias.h"

namespace burnish::models::decoder {
namespace {

constexpr ValueId kNone = ValueId::kNone;
constexpr const char* kContext = "the model's context";

// As transformers counts them when it is given none.
ValueId implied_positions(Builder& b, const Decoder& decoder, ValueId mask) {
  if (!decoder.counts_only_real_tokens) return b.unsqueeze(b.positions(mask, 1), {0});
  const ValueId one = b.scalar(1, DType::kInt64);
  return b.op("Sub", {b.op("Mul", {b.op("CumSum", {mask, one}), mask}), one});
}

class Stack {
 public:
  Stack(const Decoder& decoder, const Module& body, Takes takes)
      : decoder_(decoder), config_(decoder.config), body_(body), b_(body.builder()), cached_(takes == Takes::kCaches) {
    const int64_t context = config_.context_length();
    b_.limit_dim(kSequenceAxis, {context, kContext});
    TensorType mask = token_integers();
    // A name, as in ONNX, and not a sum: attention checks the length, and a signature cannot.
    if (cached_) mask.shape->back() = Dim::symbol(text("{} + {}", kPastAxis, kSequenceAxis));
    result_.ids = b_.input("input_ids", token_integers(), IntegerRange{0, config_.vocab_size - 1, "the vocabulary"});
    result_.mask = b_.input("attention_mask", mask);
    // Counting along the mask gives left padding the position -1.
    positions_ = takes == Takes::kNothing
                     ? implied_positions(b_, decoder, result_.mask)
                     : b_.input("position_ids", token_integers(), IntegerRange{-1, context - 1, kContext});
  }

  Decoded run() && {
    const Module words = body_[decoder_.names.embedding];
    words.begin_scope();
    ValueId x = words.embedding(result_.ids, config_.vocab_size, config_.embedding_width());
    if (decoder_.embed) x = decoder_.embed(body_, config_, x, positions_);
    b_.set_scope("rotary");
    for (const LayerAttention& layer : config_.layers) {
      tables_.push_back(layer.rotary ? rotary_tables(b_, *layer.rotary, positions_) : RotaryTables());
    }
    for (int64_t index = 0; index < config_.num_hidden_layers; ++index) {
      const Module layer = body_[decoder_.names.layers][index];
      layer.begin_scope();
      x = decoder_.layer(layer, config_, x, [&](const Values& projections) { return attend(index, projections); });
    }
    b_.set_scope("head");
    result_.hidden = decoder_.finish(body_, config_, x);
    return std::move(result_);
  }

 private:
  ValueId attend(int64_t index, Values operands) {
    const LayerAttention& layer = config_.layers[index];
    const auto [cos, sin] = tables_[index];
    // One that spans the context hides nothing, and would only keep some targets from fusing.
    const int64_t window = layer.window < config_.context_length() ? layer.window : 0;
    Attributes attributes = {
        {"heads", config_.num_attention_heads}, {"kv_heads", config_.num_key_value_heads}, {"scale", layer.scale}};
    if (decoder_.bidirectional) {
      return b_.op(
          "Attention",
          {ops::rotate_heads(b_, operands[0], config_.num_attention_heads, cos, sin, /*interleaved=*/false),
           ops::rotate_heads(b_, operands[1], config_.num_key_value_heads, cos, sin, /*interleaved=*/false),
           operands[2], result_.mask, window > 0 ? window_bias(b_, config_.num_attention_heads, window) : kNone},
          attributes);
    }
    attributes.set("window", window);
    attributes.set("softcap", layer.softcap);
    operands.insert(operands.end(), {past(index, "key"), past(index, "value"), result_.mask, cos, sin});
    const Values outputs = b_.node(*find_operator("DecoderAttention"), std::move(operands), attributes);
    if (cached_) {
      result_.presents.emplace_back(text("{}{}.key", kPresentPrefix, index), outputs[1]);
      result_.presents.emplace_back(text("{}{}.value", kPresentPrefix, index), outputs[2]);
    }
    return outputs[0];
  }

  ValueId past(int64_t index, std::string_view kind) {
    if (!cached_) return kNone;
    const Shape shape = {Dim::symbol(kBatchAxis), config_.num_key_value_heads, Dim::symbol(kPastAxis),
                         config_.head_dim};
    return b_.input(text("{}{}.{}", kPastPrefix, index, kind), {DType::kFloat32, shape});
  }

  const Decoder& decoder_;
  const DecoderConfig& config_;
  const Module& body_;
  Builder& b_;
  bool cached_;
  ValueId positions_;
  std::vector<RotaryTables> tables_;
  Decoded result_;
};

}  // namespace

Decoded decode(const Decoder& decoder, const Module& body, Takes takes) { return Stack(decoder, body, takes).run(); }

}  // namespace burnish::models::decoder
