#pragma once

#include "ir/graph.h"

namespace burnish {

/// Replaces each large operator that `keep` refuses by its decomposition, until none is left. `keep` sees a node
/// with the graph that holds it.
Graph decompose(const Graph& graph, FunctionRef<bool(const Graph&, const Node&)> keep);

}  // namespace burnish
