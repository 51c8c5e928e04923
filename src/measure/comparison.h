#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace burnish {

/// How far a tensor is from the one expected.
struct Difference {
  /// The largest error, as a share of the largest expected value. Infinite where integers, types or shapes differ, and
  /// where only one side is a number.
  double error = 0;
  /// Where that is and what was found there, such as "is 0.5 at [1, 3], not 0.25".
  std::string description;
  /// The element, in row-major order. Absent where types or shapes differ, or nothing does.
  std::optional<int64_t> index;
};

Difference compare(const TensorView& expected, const TensorView& actual);

/// The index along each axis of the element at `index`.
Extents place_of(const Extents& shape, int64_t index);

bool holds_nan(const TensorView& tensor);

/// "NaN" or "an infinity", for the first of them that the tensor holds.
std::optional<std::string> find_non_finite(const TensorView& tensor);

/// Adds `count` elements, from the one at `first`, to `values`.
void append_elements(const TensorView& tensor, int64_t first, int64_t count, std::vector<double>& values);

}  // namespace burnish
