#pragma once

// Operators over padded sequences, in which a token is real where its weight or mask is not zero.
//
// ZeroPadding(x [B, S, ...], mask [B, S]) is x at real tokens and zero elsewhere.
// Pool(x [B, S, H], weights [B, S]) is one row [B, H] for each sequence, by its `mode`.
// A mask or weights with a batch of 1 serve every sequence.
#include <cstdint>

#include "ir/attributes.h"

namespace burnish::ops {

enum class PoolMode : uint8_t {
  kMean,      ///< "mean": sum(weight * x) / max(sum(weight), kLeastPoolWeight)
  kMeanSqrt,  ///< "mean_sqrt": the same over the square root of that divisor
  kMax,       ///< "max": over real tokens, and at least kMaxPoolFloor
  kFirst,     ///< "first": the first real token, or zeros
  kLast,      ///< "last": the last real token, or zeros
};

constexpr float kLeastPoolWeight = 1e-9F;
/// Finite, so that a sequence of nothing but padding still normalizes to numbers.
constexpr float kMaxPoolFloor = -1e9F;

PoolMode pool_mode(const Attributes& attributes);

}  // namespace burnish::ops
