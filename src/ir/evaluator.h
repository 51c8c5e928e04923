#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace burnish {

/// Runs a graph by each operator's reference or decomposition: slowly, in double precision, and rounding every value
/// to its own type. `inputs` and the result are in the graph's order.
std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs);

/// One node, with no blocks, on the given inputs. Of its outputs only their number is looked at.
std::vector<Tensor> evaluate(const Node& node, std::vector<Tensor> inputs);

}  // namespace burnish
