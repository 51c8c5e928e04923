#pragma once

#include <cstdint>
#include <optional>

#include "base/tensor.h"

namespace burnish {

/// What a plan that skips padding assumes of each call.
struct PaddingGuard {
  /// The position of the mask among the inputs.
  size_t mask_input = 0;
  /// Whether each sequence's first position is computed even where it is padding.
  bool keep_start = false;

  /// How many rows the plan computes. Absent, so that the dense plan must run, unless the mask is all zeros and ones
  /// with a real token in every sequence.
  std::optional<int64_t> kept_rows(const TensorView& mask) const;
};

}  // namespace burnish
