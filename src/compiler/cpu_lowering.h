#pragma once

#include <memory>

#include "ir/graph.h"
#include "runtime/cpu/routines.h"
#include "runtime/kernel.h"

namespace burnish {

/// Whether the CPU has a kernel for this use of a large operator. Any other use must be decomposed first.
bool cpu_implements(const Graph& graph, const Node& node);

/// Turns large operators into the engine's own. With `fuse`, a GEMM takes in the activation and residual after it and
/// the other GEMMs of its input, and a LayerNorm the sums and look-ups before it.
Graph lower_for_cpu(const Graph& graph, const cpu::Routines& routines, bool fuse);

/// For a node of a lowered graph. Fails, naming the operator, when there is none.
std::unique_ptr<Kernel> make_cpu_kernel(const Graph& graph, const Node& node, const cpu::Routines& routines);

}  // namespace burnish
