#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

struct Flops {
  /// Two for each multiply-add of a matrix product or a convolution, attention's included.
  double count = 0;
  /// Phrases on what could not be counted. With any, `count` is a lower bound.
  std::vector<std::string> gaps;
};

/// Of one call, with the sizes that the graph's inputs have. Reads no weight.
Flops count_flops(const Graph& graph);

}  // namespace burnish
