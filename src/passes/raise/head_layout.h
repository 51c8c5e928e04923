#pragma once

// Follows a query, key or value back through whatever only moves, repeats or scales its elements, by keeping track of
// where its batch, heads, positions and features lie.
#include <cstdint>
#include <vector>

#include "ir/rewriter.h"

namespace burnish::raising {

enum class Role : uint8_t { kBatch, kHead, kPosition, kFeature, kPart };

/// One digit of the index of a role: (index / stride) % size. A kPart is the one of `size` parts that was cut out, and
/// its `stride` says which.
struct Digit {
  Role role;
  Dim size;
  Dim stride = 1;
};

/// For each axis, the digits that make up its index, the slowest first.
using Layout = std::vector<std::vector<Digit>>;

/// A value from which an operand of Attention can be had without moving it.
struct HeadSource {
  enum class Form : uint8_t {
    kRows,        ///< [B, S, heads * D]
    kHeadsFirst,  ///< [B, heads, S, D]
    kSplitRows,   ///< [B, S, heads, D]
    kStacked,     ///< [B * heads, S, D]
    kGrouped,     ///< [B, groups, heads / groups, S, D]
    kMatrix,      ///< [S, D]
  };

  ValueId value;
  Form form;
  /// How many distinct heads it has.
  int64_t heads;
  /// The operand is this times the value.
  double scale;
  /// Whether the last two axes are still to be swapped.
  bool turned = false;
  /// Where the value is some columns of a wider Linear: that node, and the columns.
  const Node* projection = nullptr;
  Integers columns;
};

/// The nearest first. `layout` is that of `value`, an operand for `heads` heads of queries.
std::vector<HeadSource> find_head_sources(const Rewriter& b, ValueId value, Layout layout, int64_t heads);

/// How many heads are stacked with the batch in a query [B * heads, S, D], as far as its origin shows.
int64_t count_stacked_heads(const Rewriter& b, ValueId query);

/// The operand, in the new graph. With `project`, its columns get a Linear of their own.
ValueId build_operand(Rewriter& b, const HeadSource& source, bool project);

}  // namespace burnish::raising
