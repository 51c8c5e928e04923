#pragma once

#include "ir/graph.h"
#include "runtime/plan.h"

namespace burnish {

/// Gives null for a large operator that must be decomposed as it runs.
using KernelMaker = FunctionRef<std::unique_ptr<Kernel>(const Graph&, const Node&)>;

/// A device keeps its own copy of lazy ones.
enum class Weights : uint8_t { kLoaded, kLazy };

/// Schedules a lowered graph and places its values in memory, for any device. Views copy nothing, and results are
/// computed straight into the caller's tensors.
Plan make_plan(const Graph& graph, KernelMaker make_kernel, Weights weights = Weights::kLoaded);

}  // namespace burnish
