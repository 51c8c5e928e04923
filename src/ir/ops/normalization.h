#pragma once

// Burnish's own normalizations. Narrow floats are normalized in float32.
//
// LayerNorm(x [..., H], scale [H], shift [H]) and RMSNorm(x [..., H], scale [H]) are over the last axis.
// GroupNorm(x [N, C, ...], scale [C], shift [C]) is over each of `groups` runs of channels, and all later axes.
#include "ir/builder.h"

namespace burnish::ops {

/// A constant vector of one value.
ValueId filled(Builder& b, int64_t count, double value, DType dtype);

/// In float32, if it is narrower.
ValueId widened(Builder& b, ValueId x);

/// A vector [C] shaped to broadcast along axis 1 of a value of this rank.
ValueId per_channel(Builder& b, ValueId vector, int64_t rank);

struct Standardized {
  /// (x - mean) / deviation
  ValueId value;
  /// kNone when x was not centred.
  ValueId mean;
  /// sqrt(variance + epsilon)
  ValueId deviation;
};

/// In plain operators, and in x's own type.
Standardized standardize(Builder& b, ValueId x, const Integers& axes, float epsilon, bool centre);

}  // namespace burnish::ops
