#pragma once

// DecoderAttention in the engine.
#include <memory>

#include "base/cpu.h"
#include "ir/rewriter.h"
#include "runtime/kernel.h"

namespace burnish {

/// Whether the node is a DecoderAttention that the CPU's kernel can do.
bool has_cached_attention_kernel(const Graph& graph, const Node& node);

/// That node as a CachedAttention, which extends its pasts in place unless `room` is kNone.
Values build_cached_attention(Rewriter& b, const Node& node, ValueId room);

/// The same for all such nodes, with presents.
Graph lower_decoder_attention(Graph graph);

std::unique_ptr<Kernel> make_decoding_kernel(const Graph& graph, const Node& node, Isa isa);

}  // namespace burnish
