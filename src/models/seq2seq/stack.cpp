#include "models/seq2seq/stack.h"

#include <cmath>

#include "ir/caches.h"
#include "ir/ops/attention.h"
#include "ir/seq2seq_parts.h"
#include "models/axes.h"

namespace burnish::models::seq2seq {
namespace {

constexpr ValueId kNone = ValueId::kNone;

TensorType tokens_along(const char* axis) { return {DType::kInt64, Shape{Dim::symbol(kBatchAxis), Dim::symbol(axis)}}; }

}  // namespace

Stack::Stack(Builder& builder, const Sizes& sizes, Role role, const char* encoder_axis)
    : b_(builder), role_(role), sizes_(decodes() ? sizes.decoder : sizes.encoder), width_(sizes.width) {
  const Dim batch = Dim::symbol(kBatchAxis);
  if (!decodes() && sizes.features) {
    source_ = b_.input("input_features", {DType::kFloat32, Shape{batch, (*sizes.features)[0], (*sizes.features)[1]}});
    return;
  }
  declare_tokens(decodes() ? kDecoderAxis : encoder_axis);
  if (!sizes.features)
    encoder_mask_ = b_.input(decodes() ? kEncoderMask : "attention_mask", tokens_along(encoder_axis));
  if (role == Role::kFirstStep) {
    encoder_states_ = b_.input(kEncoderStates, {DType::kFloat32, Shape{batch, Dim::symbol(encoder_axis), width_}});
  }
  for (int64_t layer = 0; role == Role::kLaterStep && layer < sizes_.layers; ++layer) {
    own_pasts_.push_back(declare_past(layer, "decoder", kDecoderPastAxis));
    encoder_pasts_.push_back(declare_past(layer, "encoder", encoder_axis));
  }
}

ValueId Stack::positions(int64_t first) const {
  ValueId start = b_.scalar(static_cast<double>(first), DType::kInt64);
  if (role_ == Role::kLaterStep) start = b_.op("Add", {ops::axis_size(b_, own_pasts_.front().keys, kCacheAxis), start});
  const ValueId end = b_.op("Add", {start, ops::axis_size(b_, source_, 1)});
  return b_.op("Range", {start, end, b_.scalar(1, DType::kInt64)});
}

ValueId Stack::self_attention(const Module& module, const AttentionForm& form, ValueId x, ValueId distance_bias) {
  ++layer_;
  const ValueId query = module[form.query].linear(x, all_heads(), form.bias);
  const auto [keys, values] = project(module, form, x);
  ValueId mixed = kNone;
  if (decodes()) {
    const KeysAndValues past = role_ == Role::kLaterStep ? own_pasts_[layer_] : KeysAndValues{};
    const Values results =
        b_.node(*find_operator("DecoderAttention"),
                {query, keys, values, past.keys, past.values, kNone, kNone, kNone, distance_bias}, attributes(form));
    keep("decoder", {results[1], results[2]});
    mixed = results[0];
  } else {
    mixed = b_.op("Attention", {query, keys, values, encoder_mask_, distance_bias}, attributes(form));
  }
  return module[form.output].linear(mixed, width_, form.bias);
}

ValueId Stack::cross_attention(const Module& module, const AttentionForm& form, ValueId x) {
  const ValueId query = module[form.query].linear(x, all_heads(), form.bias);
  KeysAndValues source;
  if (role_ == Role::kLaterStep) {
    source = encoder_pasts_[layer_];
  } else {
    const auto [keys, values] = project(module, form, encoder_states_);
    source = {ops::heads_first(b_, keys, sizes_.heads), ops::heads_first(b_, values, sizes_.heads)};
    keep("encoder", source);
  }
  const ValueId mixed = b_.op("Attention", {query, source.keys, source.values, encoder_mask_}, attributes(form));
  return module[form.output].linear(mixed, width_, form.bias);
}

void Stack::give_presents() const {
  for (const auto& [name, value] : presents_) b_.output(name, value);
}

void Stack::declare_tokens(const char* axis) {
  if (sizes_.positions) b_.limit_dim(axis, {*sizes_.positions, "the model's position table"});
  source_ = b_.input("input_ids", tokens_along(axis), IntegerRange{0, sizes_.vocabulary - 1, "the vocabulary"});
}

Stack::KeysAndValues Stack::declare_past(int64_t layer, std::string_view side, const char* axis) {
  const TensorType type{DType::kFloat32,
                        Shape{Dim::symbol(kBatchAxis), sizes_.heads, Dim::symbol(axis), sizes_.head_size}};
  return {b_.input(text("{}{}.{}.key", kPastPrefix, layer, side), type),
          b_.input(text("{}{}.{}.value", kPastPrefix, layer, side), type)};
}

void Stack::keep(std::string_view side, const KeysAndValues& present) {
  presents_.emplace_back(text("{}{}.{}.key", kPresentPrefix, layer_, side), present.keys);
  presents_.emplace_back(text("{}{}.{}.value", kPresentPrefix, layer_, side), present.values);
}

Stack::KeysAndValues Stack::project(const Module& module, const AttentionForm& form, ValueId x) const {
  return {module[form.key].linear(x, all_heads(), form.key_bias), module[form.value].linear(x, all_heads(), form.bias)};
}

Attributes Stack::attributes(const AttentionForm& form) const {
  return {{"heads", sizes_.heads}, {"scale", form.scaled ? static_cast<float>(1 / std::sqrt(sizes_.head_size)) : 1.0F}};
}

}  // namespace burnish::models::seq2seq
