#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace burnish {

/// Graphs that do the work of `graph` one after another. Each takes, by name, what it needs of the whole one's inputs
/// and of the outputs of those before it. `wishes` has a part, or none, for each node of the body. A node goes no
/// earlier than what it reads; one with no wish goes with that, or else with its first reader. Empty parts are left
/// out.
std::vector<Graph> split_graph(const Graph& graph, std::span<const std::optional<int64_t>> wishes);

}  // namespace burnish
