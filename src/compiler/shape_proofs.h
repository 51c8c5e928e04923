#pragma once

#include "ir/graph.h"

namespace burnish {

/// Whether the node's shape rule accepts every call, so that a plan need not ask it again. Its outputs have shapes.
bool always_fits(const Graph& graph, const Node& node);

}  // namespace burnish
