#pragma once

#include <vector>

#include "ir/rewriter.h"

namespace burnish::simplifying {

/// For each value of the graph, null or the constant that should replace it. Together these take no more bytes than the
/// constants and nodes that they leave unused.
std::vector<ConstantPtr> plan_folding(const Graph& graph, const Usage& usage);

}  // namespace burnish::simplifying
