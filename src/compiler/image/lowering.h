#pragma once

#include "base/cpu.h"
#include "ir/graph.h"

namespace burnish {

/// Turns fp32 convolutions and pools into the engine's own, which are channels-last, and keeps that layout through the
/// nodes between them. Packed weights are left as recipes. Without `fuse` there are no epilogues, and no Winograd.
Graph lower_images(const Graph& graph, Isa isa, bool fuse);

/// Has each of the engine's convolutions take in the residual and the activation after it.
Graph fuse_convolution_epilogues(const Graph& graph);

}  // namespace burnish
