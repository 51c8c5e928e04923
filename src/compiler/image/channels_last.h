#pragma once

#include "ir/rewriter.h"

namespace burnish {

inline bool is_onnx_convolution(const Node& node) { return node.is("Conv") || node.is("ConvTranspose"); }

/// Whether a node is a convolution or a pool in a form that the engine's own operators have, in whatever type.
bool moves_window(const Graph& graph, const Node& node);

/// Such a pool, of the channels-last `x`.
ValueId pool_channels_last(Builder& b, const Node& node, ValueId x);

/// Sweeps the rewriter's graph. `lower` builds each node that `has_kernel`, on its first input made channels-last, and
/// that layout is kept through the nodes between them.
Graph with_channels_last(Rewriter& b, FunctionRef<bool(const Graph&, const Node&)> has_kernel,
                         FunctionRef<ValueId(const Node&, ValueId x)> lower);

}  // namespace burnish
