#pragma once

// GatherQuantized in the engine, which reads the same panels as the GEMM of a tied output layer.
#include <memory>

#include "ir/rewriter.h"
#include "runtime/kernel.h"

namespace burnish {

/// Whether the node is a GatherQuantized that the kernel can do.
bool gathers_from_panels(const Graph& graph, const Node& node);

ValueId build_packed_gather(Rewriter& b, const Node& node, int64_t panel_width);

/// Null unless `build_packed_gather` made the node.
std::unique_ptr<Kernel> make_table_kernel(const Graph& graph, const Node& node);

}  // namespace burnish
