#pragma once

#include <optional>
#include <span>

#include "ir/rewriter.h"

namespace burnish {

/// The [batch, sequence] operand by which an Attention or a Pool tells real tokens. kNone for any other node.
ValueId mask_of(const Node& node);

/// The input of the graph that `value` equals wherever that input holds zeros and ones, though `value` may be cut
/// shorter. kNone when there is no such input.
ValueId mask_behind(const Graph& graph, const Usage& usage, ValueId value);

/// What an element-wise node gives for one element of each input. Absent where it fails, or is of another kind.
std::optional<double> evaluate_element(const Graph& graph, const Node& node, std::span<const double> elements);

}  // namespace burnish
