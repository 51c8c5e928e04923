#pragma once

#include <memory>

#include "base/cpu.h"
#include "ir/graph.h"
#include "runtime/cpu/elementwise.h"

namespace burnish {

/// Replaces each group of element-wise nodes with one Elementwise node, which holds their program. A group has one
/// result, and nothing else reads its other values. Without `fuse`, each node is a group. With `takes_halves`, nodes in
/// float16 join groups too, and are rounded only at the end.
Graph fuse_elementwise(const Graph& graph, bool fuse, bool takes_halves = false);

/// Empty for any other node than those.
cpu::Program program_of(const Node& node);

std::unique_ptr<Kernel> make_elementwise_kernel(const Graph& graph, const Node& node, Isa isa);

}  // namespace burnish
