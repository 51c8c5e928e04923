#pragma once

#include "ir/graph.h"

namespace burnish {

/// Computes in float32 what the graph computes in float16 or bfloat16, as ONNX Runtime's CPU provider does. Values are
/// rounded only by the graph's own Casts, and where they leave a block. A graph with no matrix product or convolution
/// in those types would spend its time converting, so it is left to round after each node.
Graph widen_floats(const Graph& graph);

}  // namespace burnish
