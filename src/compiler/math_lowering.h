#pragma once

#include "ir/graph.h"

namespace burnish {

/// Respells operators as those that have kernels, with the same results.
/// - An Einsum of two operands becomes a MatMul, and a MatMul takes in Transposes of its operands' last two axes.
/// - QuantizeLinear and DequantizeLinear become element-wise arithmetic, on only the rows that a Gather takes.
Graph lower_math(const Graph& graph);

}  // namespace burnish
