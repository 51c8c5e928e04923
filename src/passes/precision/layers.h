#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

/// What a precision is chosen for: the fp32 Linears or Convs that read one value, as Q, K and V do, or the Gathers of
/// one table. Their weights are constants.
struct Layer {
  enum class Kind : uint8_t { kLinear, kConvolution, kTable };

  Kind kind;
  /// For reports. No two layers have the same.
  std::string name;
  /// The activation that the nodes read, or the table.
  ValueId input;
  std::vector<const Node*> nodes;
  /// How many weights they have.
  int64_t weights = 0;
  /// For a table, a Linear that multiplies by it, or null.
  const Node* tied = nullptr;
};

/// Those outside subgraphs, in order. They point into `graph`.
std::vector<Layer> layers_of(const Graph& graph);

/// Whether both are Linears with the same weights and biases, as ALBERT's layers are.
bool are_twins(const Layer& a, const Layer& b);

/// The layer of `layers` that has `node`, or null.
const Layer* layer_with(std::span<const Layer* const> layers, const Node& node);

}  // namespace burnish
