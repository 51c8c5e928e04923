#pragma once

#include "ir/graph.h"
#include "targets/target.h"

namespace burnish {

/// Replaces large operators, and what they can absorb, by the fused operators that `target` allows. The rest stay.
Graph fuse_for_target(const Graph& graph, const Target& target);

}  // namespace burnish
