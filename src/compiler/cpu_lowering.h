#pragma once

#include "ir/graph.h"
#include "runtime/cpu/routines.h"

namespace burnish {

/// kNone unless the node is an activation of fp32 values that a GEMM's epilogue can do.
cpu::Activation activation_of(const Graph& graph, const Node& node);

/// Whether the CPU has a kernel for this use of a large operator. Any other use must be decomposed first.
bool cpu_implements(const Graph& graph, const Node& node);

/// Turns large operators into the engine's own. With `fuse`, a GEMM takes in the activation and residual after it and
/// the other GEMMs of its input, and a LayerNorm the sums and look-ups before it.
Graph lower_for_cpu(const Graph& graph, const cpu::Routines& routines, bool fuse);

}  // namespace burnish
