#pragma once

#include <memory>

#include "base/cpu.h"
#include "ir/graph.h"
#include "runtime/kernel.h"

namespace burnish {

/// Replaces each group of element-wise nodes with one Elementwise node, which holds their program. A group has one
/// result, and nothing else reads its other values. Without `fuse`, each node is a group.
Graph fuse_elementwise(const Graph& graph, bool fuse);

std::unique_ptr<Kernel> make_elementwise_kernel(const Graph& graph, const Node& node, Isa isa);

}  // namespace burnish
