#pragma once

#include <optional>

#include "ir/graph.h"
#include "runtime/padding_guard.h"

namespace burnish {

struct PaddingFreeGraph {
  Graph graph;
  /// The graph gives the source's outputs for calls that pass this.
  PaddingGuard guard;
};

/// Rewrites the graph to compute only the rows that its outputs depend on: real tokens laid end to end, or one row
/// of each sequence. Absent when that spares no matrix product a row.
std::optional<PaddingFreeGraph> skip_padding(const Graph& source);

}  // namespace burnish
