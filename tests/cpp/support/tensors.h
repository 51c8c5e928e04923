#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "base/format.h"
#include "base/tensor.h"

namespace burnish {

/// Uniform in [low, high), and the same for the same arguments.
inline Tensor random_tensor(const Extents& shape, uint32_t seed, double low = -1, double high = 1,
                            DType dtype = DType::kFloat32) {
  std::mt19937 generator(seed);
  std::vector<double> values(shape.count());
  for (double& value : values) value = low + (high - low) * (static_cast<double>(generator()) / 0x1p32);
  return Tensor::cast_of({DType::kFloat64, shape, values.data()}, dtype);
}

/// The elements of any type, in order.
inline std::vector<double> values_of(const TensorView& tensor) {
  const Tensor wide = Tensor::cast_of(tensor, DType::kFloat64);
  return {wide.elements<double>().begin(), wide.elements<double>().end()};
}

/// Of one type and shape, and nowhere further apart than `tolerance` times the largest expected magnitude.
/// A NaN matches nothing.
inline testing::AssertionResult matches(const TensorView& actual, const TensorView& expected, double tolerance = 0) {
  if (actual.dtype != expected.dtype || actual.shape != expected.shape) {
    return testing::AssertionFailure() << text("got {}{}, expected {}{}", actual.dtype, actual.shape, expected.dtype,
                                               expected.shape);
  }
  const std::vector<double> got = values_of(actual);
  const std::vector<double> wanted = values_of(expected);
  double largest = 0;
  for (const double value : wanted) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || std::abs(got[i] - wanted[i]) <= tolerance * largest) continue;
    return testing::AssertionFailure() << text("element {} is {}, expected {}", i, got[i], wanted[i]);
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult matches(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                                        double tolerance = 0) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << text("got {} tensors, expected {}", actual.size(), expected.size());
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (auto result = matches(actual[i], expected[i], tolerance); !result) return result << " in tensor " << i;
  }
  return testing::AssertionSuccess();
}

}  // namespace burnish
