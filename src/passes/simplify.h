#pragma once

#include "ir/graph.h"

namespace burnish {

/// Folds constants and removes needless work, to a fixed point and inside subgraphs. The result computes the same for
/// every input that the graph accepts, is no larger, and can be written in the opset of the graph's origin.
Graph simplify(const Graph& graph);

}  // namespace burnish
