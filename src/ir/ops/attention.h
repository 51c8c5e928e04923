#pragma once

// Attention(query [B, Q, H], key [B, K, H], value [B, K, H], key_mask [B, K]?, distance_bias [heads, 2R + 1]?)
//
// For each head, softmax(scale * query.key + distance_bias[head, R + clamp(k - q, -R, R)] + (1 - key_mask) * mask_fill)
// weighs the values. The mask may have any numeric type.
#include "ir/builder.h"

namespace burnish::ops {

/// A key with a bias at or below this has no weight beside a key with none, whatever real scores they have.
constexpr float kHidingBias = -1e30F;

/// What a key mask adds to the scores, in the mask's shape.
ValueId mask_to_bias(Builder& b, ValueId key_mask, float mask_fill, DType dtype);

/// The bias of every query and key, [heads, Q, K], from all five inputs of an Attention.
ValueId expand_distance_bias(Builder& b, const Values& inputs);

}  // namespace burnish::ops
