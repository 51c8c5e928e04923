#pragma once

#include <vector>

#include "ir/graph.h"

namespace burnish {

/// What a graph's structure alone says of a float32 value's need for precision.
struct Delicacy {
  /// A position, an angle, a size or a coordinate, or on the way to one. float16 cannot count past 2048.
  bool exact = false;
  /// A sum or a mean, or made of nothing else, as a deviation is.
  bool statistic = false;
  /// A square or an exponential that is summed.
  bool summand = false;
  /// On the way to being divided by, or to a logarithm, so that a small term in it keeps it from zero.
  bool divisor = false;
};

/// By `index_of` each value that is an input or is made outside subgraphs.
std::vector<Delicacy> find_delicate_values(const Graph& graph);

/// An operator that adds or multiplies many elements up, or a norm.
bool accumulates(const Node& node);

/// Whether the elements of its results are elements of its operands.
bool only_moves(const Node& node);

/// Whether the node fails where that operand is zero.
bool divides_by(const Graph& graph, const Node& node, size_t input);

}  // namespace burnish
