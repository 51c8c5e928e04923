#pragma once

// What keeps a graph from being run. Each gives a phrase that names it, or nothing.
#include <string>

#include "ir/graph.h"

namespace burnish {

/// An input or output that no Runner can pass, such as a string or a sequence.
std::string feeding_obstacle(const Graph& graph);

/// The operators that the engine lacks, or else `feeding_obstacle`.
std::string engine_obstacle(const Graph& graph);

}  // namespace burnish
