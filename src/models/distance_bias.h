#pragma once

// T5's relative positions: a learned bias for each head and each bucket of the distance from query to key.
#include <cstdint>

#include "models/module.h"

namespace burnish::models {

/// The buckets of a direction serve one distance each up to half of their number, and then grow geometrically.
struct DistanceBuckets {
  int64_t count = 32;
  /// Longer distances fall into this one's bucket.
  int64_t reach = 128;
  /// Whether the keys that follow a query have half of the buckets. Otherwise they are taken to be at its own place.
  bool both_ways = true;
};

/// The embedding `table` as the [heads, 2 * reach + 1] that Attention and DecoderAttention take.
Weight distance_bias(const Module& table, int64_t heads, const DistanceBuckets& buckets = {});

/// A bias by distance that hides the keys `window` or more places away, on either side.
ValueId window_bias(Builder& b, int64_t heads, int64_t window);

}  // namespace burnish::models
