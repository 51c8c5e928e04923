#pragma once

// Kernels that fold many elements into one, or normalize by that.
#include "ir/ops/window.h"
#include "runtime/gpu/kernel.h"

namespace burnish::gpu {

/// A row of a norm stays in its threads' registers.
constexpr int64_t kWidestNorm = 16384;
constexpr size_t kMostNormTerms = 4;

struct NormSettings {
  DType dtype;
  DType result;
  int64_t width;
  size_t terms;
  bool centres;
  float epsilon;
};

/// (scale, shift?, then int64 indices? and a source for each term).
std::unique_ptr<Kernel> make_norm(const NormSettings& settings);

/// (image, scale, shift, offsets?), channels-last.
std::unique_ptr<Kernel> make_group_norm(DType dtype, int64_t groups, float epsilon, bool silu);

enum class Fold : uint8_t { kSum, kMean, kMaximum, kMinimum, kSumOfSquares, kLength, kSoftmax, kLogSoftmax };

/// Over the axes [first, end) of the first input. Any other input is not read.
std::unique_ptr<Kernel> make_fold(DType dtype, Fold fold, int64_t first, int64_t end);

/// CumSum's operands, in floats or int64.
std::unique_ptr<Kernel> make_running_sum(DType dtype, bool exclusive, bool reverse);

/// Of a channels-last image.
std::unique_ptr<Kernel> make_pool(DType dtype, const ops::Window& window, bool largest, bool counts_padding);

}  // namespace burnish::gpu
