#pragma once

// Resize(x, roi?, scales?, sizes?) works on one axis at a time. This says how, for its reference and its kernels.
#include <array>

#include "ir/operator.h"

namespace burnish::ops {

/// Each output position along the axis is a weighted sum of `taps()` input positions.
struct ResizedAxis {
  enum class Filter : uint8_t { kNearest, kLinear, kCubic };
  enum class Mapping : uint8_t { kHalfPixel, kSymmetric, kPytorch, kAlignCorners, kAsymmetric, kCrop, kHalfPixelAhead };
  enum class Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };

  Filter filter;
  Mapping mapping;
  Rounding rounding;
  bool antialias;
  bool exclude_outside;
  float cubic_coefficient;

  int axis;
  int64_t input;
  int64_t output;
  float scale;
  float crop_start = 0;
  float crop_end = 1;

  int64_t taps() const;
  /// Fills in `taps()` of each, or returns false for a position that takes the extrapolation value.
  bool sample(int64_t position, int64_t* sources, double* weights) const;
};

/// The axes that change, in an order that keeps every step no larger than the input or the output.
class Resizing {
 public:
  /// For operands that the shape rule has accepted, and an output that has elements. It does not allocate.
  Resizing(const Attributes& attributes, std::span<const TensorView> inputs, const Extents& output);

  std::span<const ResizedAxis> steps() const { return std::span(steps_).first(count_); }

 private:
  std::array<ResizedAxis, kMaxRank> steps_{};
  size_t count_ = 0;
};

}  // namespace burnish::ops
