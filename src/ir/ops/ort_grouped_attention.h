#pragma once

#include <cstdint>

#include "ir/builder.h"

namespace burnish::ops::grouped_attention {

/// Those of GroupQueryAttention after the query, key and value.
enum Input : uint8_t {
  kPastKey = 3,
  kPastValue,
  kLastKeys,
  kTotalLength,
  kCos,
  kSin,
  kPositions,
  kGroupedBias,
  kInputs
};

/// The DecoderAttention that a GroupQueryAttention is when every sequence fills its past and its new positions. It
/// must have pasts, and neither positions, a bias nor a window of zero.
Values without_padding(Builder& b, const Attributes& attributes, const Values& inputs);

}  // namespace burnish::ops::grouped_attention
