#pragma once

#include <string>

#include "ir/graph.h"

namespace burnish {

/// As `--precision` spells a type of weights.
std::string precision_name(DType weights);

/// That of most of the weights that a graph already has, as `--precision` spells it.
std::string precision_of(const Graph& graph);

}  // namespace burnish
