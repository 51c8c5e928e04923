#pragma once

#include <memory>

#include "base/cpu.h"
#include "ir/graph.h"
#include "runtime/kernel.h"

namespace burnish {

/// For the operators that move or choose elements. Null for any other node.
std::unique_ptr<Kernel> make_movement_kernel(const Graph& graph, const Node& node, Isa isa);

}  // namespace burnish
