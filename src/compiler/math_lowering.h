#pragma once

#include "ir/graph.h"

namespace burnish {

/// Respells operators as those that have kernels, with the same results: an Einsum of two operands becomes a MatMul,
/// and a MatMul takes in Transposes of its operands' last two axes.
Graph lower_math(const Graph& graph);

}  // namespace burnish
