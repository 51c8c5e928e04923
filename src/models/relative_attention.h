#pragma once

// DeBERTa's disentangled attention, in which queries and keys also meet a learned vector for their distance.
#include "models/encoder.h"

namespace burnish::models {

class RelativeAttention {
 public:
  /// `encoder` holds the vectors and their norm.
  RelativeAttention(const Module& encoder, const EncoderConfig& config, ValueId mask);

  /// The mixed rows of one layer, before its output's projection.
  ValueId mix(const Module& attention, ValueId x) const;

 private:
  /// [B, heads, S, S]: each row of `rows` times the vector for its distance to each other row, as `linear` makes it.
  ValueId distance_scores(ValueId rows, const Module& linear, ValueId places) const;

  Builder& b_;
  const EncoderConfig& config_;
  bool queries_meet_distances_ = false;
  bool keys_meet_distances_ = false;
  float scale_ = 1;
  /// [B, 1, S, S]: whether neither the query nor the key is padding.
  ValueId visible_;
  /// Null where attention is not relative.
  ConstantPtr vectors_;
  /// [S, S]: the row of `vectors_` for each query and key.
  ValueId places_ = ValueId::kNone;
};

}  // namespace burnish::models
