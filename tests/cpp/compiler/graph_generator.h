#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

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

}  // namespace burnish
