#pragma once

#include "ir/graph.h"

namespace burnish {

/// The same results, from the operators that the GPU has kernels for wherever it can be. Weights stay lazy.
Graph lower_for_gpu(const Graph& graph);

/// Whether the GPU has a kernel for this use of a large operator.
bool gpu_implements(const Graph& graph, const Node& node);

/// Linears, MatMuls, Gemms and Attentions as the GPU's own. Linears of one input that only feed one Attention become
/// one product.
Graph lower_gpu_products(const Graph& graph);

/// Convolutions, pools and GroupNorms as the engine's own, which are channels-last.
Graph lower_gpu_images(const Graph& graph);

}  // namespace burnish
