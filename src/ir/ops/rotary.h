#pragma once

// Rotary(x [..., D], cos, sin) turns pairs among the first `width` elements of each row: (a, b) becomes
// (a * cos - b * sin, b * cos + a * sin). A pair is two neighbours when `interleaved`, else half the width apart. The
// tables broadcast into x's other axes, and have a column for each of those elements or for each pair.
#include <cstdint>

#include "ir/builder.h"

namespace burnish::ops {

/// How many elements of each row are turned.
int64_t rotary_width(const Attributes& attributes, const TensorType& x);

/// Rotary for x [B, S, heads * D] or [B, heads, S, D], with tables [B or 1, S, width / 2].
ValueId rotate_heads(Builder& b, ValueId x, int64_t heads, ValueId cos, ValueId sin, bool interleaved);

}  // namespace burnish::ops
