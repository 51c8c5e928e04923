#pragma once

#include "ir/graph.h"

namespace burnish {

/// Turns the products with constant weights into Linears, and leaves every other node as it is.
Graph raise_linears(const Graph& graph);

}  // namespace burnish
