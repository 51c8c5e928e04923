#pragma once

#include <array>
#include <optional>

#include "ir/graph.h"
#include "passes/raise/mask_meaning.h"

namespace burnish::raising {

/// An integer that is `offset` plus a multiple of the index along each axis of the scores.
struct IndexForm {
  struct Term {
    Dim factor = 0;
    /// How far the index counts. Where that turns out to be 1, broadcasting holds it at zero.
    Dim extent = 1;
    /// A vector of the source that is as long, unless the extent is a number.
    ValueId counter = ValueId::kNone;
  };

  Dim offset = 0;
  std::array<Term, 4> terms = {Term(), Term(), Term(), Term()};

  const Term& operator[](ScoreAxis axis) const { return terms[static_cast<size_t>(axis)]; }
  static IndexForm counting(ScoreAxis axis, const Term& term, const Dim& first);

  bool is_constant() const;
  /// Whether the factors are these, with zero for the heads.
  bool has_factors(const Dim& batch, const Dim& query, const Dim& key) const;
  bool never_negative() const;
  IndexForm scaled(const Dim& factor) const;
};

/// Absent where one index counts to different ends in the two.
std::optional<IndexForm> sum_of(const IndexForm& a, const IndexForm& b);

}  // namespace burnish::raising
