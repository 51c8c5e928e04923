#pragma once

#include <cstdint>
#include <optional>

#include "ir/rewriter.h"

namespace burnish::raising {

/// Evenly spaced indices of one axis of `source`, whose size is a number.
struct Cut {
  ValueId source;
  int64_t axis;
  int64_t first;
  int64_t step;
  int64_t count;
};

/// What a value is, if it comes from a Split, or from a Slice that shortens one axis.
std::optional<Cut> cut_of(const Rewriter& b, ValueId value);

/// The order of axes that a Transpose gives, with its default spelled out.
Integers permutation_of(const Graph& graph, const Node& transpose);

/// Whether a node only gives its first input another shape.
inline bool is_view(const Node& node) {
  return node.definition != nullptr && node.definition->kind == Operator::Kind::kView;
}

}  // namespace burnish::raising
