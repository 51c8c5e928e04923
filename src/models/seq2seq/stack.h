#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "models/module.h"

namespace burnish::models::seq2seq {

/// The sizes of an encoder or of a decoder.
struct StackSizes {
  /// Zero for an encoder of audio.
  int64_t vocabulary = 0;
  /// The rows of its position table, where it has one.
  std::optional<int64_t> positions;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t head_size = 0;
  /// Of the feed-forward step.
  int64_t inner_width = 0;
};

struct Sizes {
  int64_t width = 0;
  StackSizes encoder;
  StackSizes decoder;
  /// Of one row of `input_features`, for an encoder of audio.
  std::optional<Extents> features;
};

/// How a family's attention modules are made.
struct AttentionForm {
  std::string_view query, key, value, output;
  /// Of all but the key.
  bool bias = false;
  bool key_bias = false;
  /// Whether scores are divided by the root of a head's size.
  bool scaled = false;
};

/// The layers of one part while they are built. It declares the part's inputs, and knows what its attention reads and
/// which caches it gives, so that a family writes its layers once for all parts.
class Stack {
 public:
  enum class Role : uint8_t { kEncoder, kFirstStep, kLaterStep };

  /// An encoder names the axis of its tokens `encoder_axis`.
  Stack(Builder& builder, const Sizes& sizes, Role role, const char* encoder_axis);

  bool decodes() const { return role_ != Role::kEncoder; }
  const StackSizes& sizes() const { return sizes_; }
  int64_t width() const { return width_; }

  /// Token ids, or features of audio.
  ValueId source() const { return source_; }
  /// kNone where the encoder takes audio.
  ValueId encoder_mask() const { return encoder_mask_; }
  /// The places of the tokens, counted from `first`, as [S].
  ValueId positions(int64_t first = 0) const;

  /// Layers call these in their order. A decoder's self-attention is causal.
  ValueId self_attention(const Module& module, const AttentionForm& form, ValueId x,
                         ValueId distance_bias = ValueId::kNone);
  ValueId cross_attention(const Module& module, const AttentionForm& form, ValueId x);

  /// Adds the caches as outputs.
  void give_presents() const;

 private:
  struct KeysAndValues {
    ValueId keys = ValueId::kNone;
    ValueId values = ValueId::kNone;
  };

  void declare_tokens(const char* axis);
  KeysAndValues declare_past(int64_t layer, std::string_view side, const char* axis);
  void keep(std::string_view side, const KeysAndValues& present);
  KeysAndValues project(const Module& module, const AttentionForm& form, ValueId x) const;
  Attributes attributes(const AttentionForm& form) const;
  int64_t all_heads() const { return sizes_.heads * sizes_.head_size; }

  Builder& b_;
  Role role_;
  StackSizes sizes_;
  int64_t width_;
  int64_t layer_ = -1;
  ValueId source_ = ValueId::kNone;
  ValueId encoder_mask_ = ValueId::kNone;
  ValueId encoder_states_ = ValueId::kNone;
  std::vector<KeysAndValues> own_pasts_;
  std::vector<KeysAndValues> encoder_pasts_;
  std::vector<std::pair<std::string, ValueId>> presents_;
};

}  // namespace burnish::models::seq2seq
