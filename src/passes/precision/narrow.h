#pragma once

#include <string>
#include <vector>

#include "passes/precision/narrowing_plan.h"

namespace burnish {

struct Narrowed {
  Graph graph;
  /// For each node of the source's body, whether it now computes in the narrow type.
  std::vector<bool> converted;
  /// The inputs and outputs that were to change type, and stay float32 as their values may not fit.
  std::vector<std::string> wide_ports;
};

/// The graph with every node that `plan` allows in the plan's type, but for those that would only add Casts. Weights
/// are cast lazily. Subgraphs stay as they are.
Narrowed narrow_floats(const Graph& graph, const NarrowingPlan& plan, bool keep_io_types = true);

}  // namespace burnish
