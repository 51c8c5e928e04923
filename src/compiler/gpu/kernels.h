#pragma once

#include "ir/graph.h"
#include "runtime/gpu/target.h"
#include "runtime/kernel.h"

namespace burnish {

/// For a node of a graph from `lower_for_gpu`. Null where the GPU has none.
std::unique_ptr<Kernel> make_gpu_kernel(const Graph& graph, const Node& node, const gpu::Target& target);

/// Generated from an Elementwise node's program. Null for any other node, and for types that kernels lack.
std::unique_ptr<Kernel> make_gpu_elementwise(const Graph& graph, const Node& node);

/// The largest power of two, up to 16, that provably divides the size.
int64_t known_multiple(const Dim& size);

}  // namespace burnish
