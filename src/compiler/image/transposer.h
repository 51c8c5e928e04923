#pragma once

#include <unordered_map>

#include "ir/builder.h"

namespace burnish {

/// Transpose's `perm` from [N, C, ...] to [N, ..., C], and back.
Integers to_channels_last(int64_t rank);
Integers to_channels_first(int64_t rank);

/// Adds transpositions to a graph, as cheaply as it can. It remembers them, so that a transposition of one of its
/// results starts from the original: the first is then left unused, and two that cancel leave nothing.
class Transposer {
 public:
  struct Transposition {
    ValueId original;
    Integers order;
    /// Whether the graph asked for it, and not a change of layout.
    bool requested;
  };

  explicit Transposer(Builder& builder) : b_(builder) {}

  ValueId transposed(ValueId value, Integers order, bool requested = false);
  /// Null unless `transposed` made the value.
  const Transposition* find(ValueId value) const;

 private:
  ValueId add(ValueId value, const Integers& order);

  Builder& b_;
  std::unordered_map<ValueId, Transposition> made_;
};

}  // namespace burnish
