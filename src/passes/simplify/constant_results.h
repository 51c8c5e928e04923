#pragma once

#include <vector>

#include "ir/graph.h"

namespace burnish::simplifying {

/// Whether a node's results may be worked out ahead of any call.
bool is_foldable(const Graph& graph, const Node& node);

/// The results of a foldable node on constants, with null for an omitted input. Large ones are recipes, so no large
/// weight is read. Empty when they would cost too much, or when the node fails.
std::vector<ConstantPtr> constant_results(const Graph& graph, const Node& node, const std::vector<ConstantPtr>& inputs);

/// Whether a recipe that is computed whole may be laid over this constant.
bool may_compute_from(const Constant& constant);

}  // namespace burnish::simplifying
