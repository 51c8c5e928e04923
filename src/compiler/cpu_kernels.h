#pragma once

#include <memory>

#include "base/cpu.h"
#include "ir/graph.h"
#include "runtime/kernel.h"

namespace burnish {

/// For a node of a lowered graph: a tuned kernel, else its operator's reference. Null for a large operator with
/// neither.
std::unique_ptr<Kernel> make_cpu_kernel(const Graph& graph, const Node& node, Isa isa);

}  // namespace burnish
