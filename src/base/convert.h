#pragma once

#include <cstdint>

#include "base/dtype.h"

namespace burnish {

/// Converts `count` elements, read `from_stride` elements apart and written next to each other. Floats round to
/// nearest even; floats become integers by truncation, saturating, with NaN as zero. Neither side need be aligned.
void convert(DType from_type, const void* from, int64_t from_stride, DType to_type, void* to, int64_t count);

}  // namespace burnish
