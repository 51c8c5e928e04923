#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

/// The graph that computes only the outputs at `positions`, in that order. Its inputs stay.
Graph select_outputs(Graph graph, std::span<const size_t> positions);

/// The input that tells real tokens from padding: the [batch, sequence] one that attention or pooling takes as its
/// mask. kNone when there is none, or several.
ValueId find_padding_mask(const Graph& graph);

/// The names of the outputs that have a row for every position of the padding mask.
std::vector<std::string> per_token_outputs(const Graph& graph);

/// Makes the per-token outputs zero at padded positions, which frees an engine from computing them.
Graph zero_padded_outputs(const Graph& graph);

}  // namespace burnish
