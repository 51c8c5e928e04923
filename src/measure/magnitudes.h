#pragma once

#include <vector>

#include "measure/taps.h"

namespace burnish {

/// By `index_of` each value of a graph. Constants, values in subgraphs and those that are no floats count as zero.
struct Magnitudes {
  /// Of the finite elements, padding included.
  std::vector<float> largest;
  /// Whether an element was infinite or NaN.
  std::vector<bool> not_finite;
};

/// Runs `graph` on the engine, with the batches' floats cast to its inputs' types. `options` has no summary.
Magnitudes measure_magnitudes(const Graph& graph, const BatchStream& batches, TapOptions options);

}  // namespace burnish
