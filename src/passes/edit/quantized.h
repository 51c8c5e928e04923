#pragma once

// Edits of a graph that is quantized already. Those that give an optional are absent where they find nothing to change.

#include <optional>
#include <set>
#include <string>

#include "ir/graph.h"

namespace burnish {

struct QdqSpelling {
  /// The weights stay [N, K], behind a Transpose.
  bool transposes = false;
  /// Else 4-bit weights take a byte each.
  bool packs = false;
  bool is_signed = false;
  bool always_has_zero_point = false;
  /// The names of nodes to leave.
  std::set<std::string> excluded;
};

/// Each MatMulNBits as DequantizeLinear and MatMul, unless it has zero points of floats or reordered groups.
std::optional<Graph> nbits_to_qdq(const Graph& graph, const QdqSpelling& spelling);
/// Of each MatMulNBits that has the level zero.
Graph with_accuracy_level(const Graph& graph, int64_t level);
/// The `g_idx` of each MatMulNBits that only lists its blocks in order.
std::optional<Graph> remove_group_indices(const Graph& graph);

/// Each DequantizeLinear of a QuantizeLinear.
std::optional<Graph> remove_qdq_pairs(const Graph& graph);
/// Each DequantizeLinear of constants becomes a constant.
std::optional<Graph> fold_dequantizations(const Graph& graph);
/// An output that a DequantizeLinear makes gives way to that node's integers, scale and zero point.
Graph expose_quantized_output(const Graph& graph, const std::string& name);

}  // namespace burnish
