#pragma once

// Rounding weights to integers. GPTQ rounds one channel at a time, and lets those still to come make up for the error
// as far as the inputs' correlations allow.
#include <span>
#include <vector>

#include "base/tensor.h"
#include "base/thread_pool.h"

namespace burnish {

struct IntegerFormat {
  int64_t bits = 8;
  /// The weights that share a scale. Zero is a whole row.
  int64_t block_size = 0;
  /// Above zero, the largest norm that the integers of any strand may have; see ir/ops/quantized_linear.h.
  int64_t norm_limit = 0;
  /// Times the best step, for an error that is easier to measure.
  float coarseness = 1;
  /// Else each block has a zero point, and its levels span its own weights.
  bool symmetric = true;
};

/// In QuantizedLinear's layout.
struct IntegerWeights {
  Tensor integers;
  Tensor scales;
  /// Absent for a symmetric format.
  Tensor zero_points;
};

/// Turns the inputs' covariance over one section into what `round_weights` takes, in place: below the diagonal, how
/// much of each earlier channel's error a channel takes on.
void covariance_to_feedback(const TensorView& covariance);

/// Of fp32 [N, depth]. `feedback` has a matrix for each section of the depth; with none, each goes to the nearest
/// level.
IntegerWeights round_weights(const TensorView& weights, const IntegerFormat& format, std::span<const Tensor> feedback,
                             ThreadPool& pool);

}  // namespace burnish
