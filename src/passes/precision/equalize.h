#pragma once

// As in SmoothQuant: a factor for each channel of a layer's input, by which its weights are divided. The channels
// that are large on one side then share their range with the other.
#include <vector>

#include "passes/precision/layers.h"
#include "passes/precision/moments.h"

namespace burnish {

enum class Balance : uint8_t {
  /// Of largest magnitudes, which set the step where elements are rounded as they are.
  kLargest,
  /// Of deviations about the mean, which set it once the input is centred and rotated.
  kDeviation,
};

/// All are finite and positive.
std::vector<float> equalizing_factors(const Graph& graph, const Layer& layer, const InputMoments& moments,
                                      Balance balance);

}  // namespace burnish
