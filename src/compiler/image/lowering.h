#pragma once

#include "base/cpu.h"
#include "ir/graph.h"

namespace burnish {

/// Turns fp32 convolutions and pools into the engine's own, which are channels-last, and keeps that layout through the
/// nodes between them. Packed weights are left as recipes. Without `fuse` there are no epilogues, and no Winograd.
Graph lower_images(const Graph& graph, Isa isa, bool fuse);

/// Has each node that `takes_epilogue` take in the residual and the activation after it. Its operands and its
/// epilogue's attributes are those of the engine's convolutions.
Graph fuse_epilogues(const Graph& graph, FunctionRef<bool(const Node&)> takes_epilogue);

/// Has each of the engine's GroupNorms take in the Add of a number for each channel before it, and the Silu after it.
Graph fuse_group_norms(const Graph& graph);

/// Whether the node is a convolution that, with `fuse`, reads its constant weights as a GEMM's panels. Stored so, they
/// are used where they lie.
bool convolves_panels(const Graph& graph, const Node& node, Isa isa);

}  // namespace burnish
