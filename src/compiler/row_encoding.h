#pragma once

// QuantizedLinear in the engine: its input is encoded by one step, and multiplied by another.
#include <optional>

#include "ir/rewriter.h"
#include "runtime/cpu/narrow/row_encoder.h"

namespace burnish {

/// Whether the kernels can do all of a QuantizedLinear. Else its decomposition prepares the input.
bool has_narrow_kernel(const Graph& graph, const Node& node);

/// What a GEMM reads for that node, and in which layout.
struct GemmInput {
  ValueId rows;
  cpu::RowLayout layout;
};
GemmInput encode_input(Rewriter& b, const Node& linear, Isa isa);

/// Moves each EncodeRows into the norm, GEMM or attention that makes its input, where that can do it.
Graph encode_in_producers(const Graph& graph, Isa isa);

/// Of an engine operator's `encoding`, `centre` and `factors`.
std::optional<cpu::RowEncoder> encoder_of(const Node& node, Isa isa);

}  // namespace burnish
