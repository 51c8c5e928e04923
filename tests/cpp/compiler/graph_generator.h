#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"
#include "support/tensors.h"

namespace burnish {

/// A random graph, as if read from a file whose inputs have the dimensions `batch` and `length`.
Graph generate_graph(uint32_t seed);

/// The sizes of a call. The file gives both batches one name, which a call need not respect.
struct CallSizes {
  int64_t batch, other_batch, length;
};

/// Nearly every generated graph takes the first three, and many take the rest.
constexpr CallSizes kCallSizes[] = {{2, 2, 3}, {1, 1, 5}, {3, 1, 2}, {1, 1, 1}, {1, 2, 8}, {0, 0, 2}, {2, 2, 0}};

std::vector<Tensor> generate_inputs(const CallSizes& sizes);

// Values reach 50 and may then cancel, so a few dozen fp32 roundings come to about 1e-4 even in a small result.
inline testing::AssertionResult close_where_finite(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype != expected.dtype || actual.shape != expected.shape) return matches(actual, expected);
  for (int64_t i = 0; i < expected.count(); ++i) {
    const double got = actual.real_at(i);
    const double wanted = expected.real_at(i);
    // ONNX does not say what the mean of nothing is, nor what Max and Relu make of a NaN.
    if (!std::isfinite(wanted) || std::abs(got - wanted) <= 1e-4 * (1 + std::abs(wanted))) continue;
    return testing::AssertionFailure() << text("element {} is {}, expected {}", i, got, wanted);
  }
  return testing::AssertionSuccess();
}

}  // namespace burnish
