#pragma once

#include <cstdint>

#include "base/dtype.h"

namespace burnish {

/// How a number is narrowed to a float of 8 bits or fewer, as in ONNX's Cast.
struct Narrowing {
  enum class Rounding : uint8_t { kUp, kDown, kNearest };

  /// Whether what is too large becomes the largest number, rather than infinity or NaN.
  bool saturate = true;
  /// Only for float8_e8m0fnu, which has no mantissa. The others round to nearest even.
  Rounding rounding = Rounding::kUp;
};

inline bool is_minifloat(DType dtype) { return is_floating(dtype) && bit_width(dtype) <= 8; }

/// A code is an element's bits, at the low end of a byte.
double decode_minifloat(DType dtype, uint8_t code);
uint8_t encode_minifloat(DType dtype, double value, Narrowing narrowing = {});

}  // namespace burnish
