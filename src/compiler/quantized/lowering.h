#pragma once

#include "ir/graph.h"

namespace burnish {

/// Brings a model that arrived quantized to what the engine has kernels for: MatMulInteger, ConvInteger,
/// QuantizedLinear and element-wise operators. Weights that must be floats are dequantized once, as they are loaded.
Graph lower_quantized(const Graph& graph);

}  // namespace burnish
