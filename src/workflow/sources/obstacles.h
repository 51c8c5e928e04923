#pragma once

// What keeps a graph from being run. An obstacle is a phrase that names it, or nothing.
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

/// An input or output that no Runner can pass, such as a string or a sequence.
std::string feeding_obstacle(const Graph& graph);

/// The `missing_operators` that are still there when the engine has simplified the graph.
std::vector<std::string> blocking_operators(const Graph& graph);

/// Those operators, or else `feeding_obstacle`.
std::string engine_obstacle(const Graph& graph);

}  // namespace burnish
