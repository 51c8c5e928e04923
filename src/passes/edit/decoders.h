#pragma once

// Edits of language models' ONNX graphs. Each is absent where the graph has nothing that it could apply to.

#include <optional>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace burnish {

/// Stores the token embeddings once, where the last product's weights are equal to them.
std::optional<Graph> tie_embeddings(const Graph& graph);

/// Where an If chooses between a small and a large rotary table, takes one of them for all lengths.
std::optional<Graph> keep_one_rotary_table(const Graph& graph, bool large);

constexpr std::string_view kPastLengths = "past_seq_len";
constexpr std::string_view kTotalLength = "total_seq_len";

/// GroupQueryAttention gets its lengths from two inputs of those names, and the mask goes unless something else reads
/// it.
std::optional<Graph> mask_to_sequence_lengths(const Graph& graph);
/// Those inputs, for a call with that mask.
std::vector<NamedTensor> sequence_lengths_of(const TensorView& mask);

/// Each `custom.PackedAttention` becomes a Loop that runs MultiHeadAttention on each of its segments.
std::optional<Graph> packed_attention_to_loop(const Graph& graph);

/// The node that makes the output `logits` from weights, behind any bias, scaling or cap; else null.
const Node* output_product(const Graph& graph);

}  // namespace burnish
