#pragma once

#include "ir/graph.h"

namespace burnish {

/// Removes the nodes that no output needs, and empties the constants that no node reads: afterwards every value
/// with a `constant` is in use. Inputs stay.
void remove_dead_code(Graph& graph);

}  // namespace burnish
