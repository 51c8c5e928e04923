#pragma once

#include <span>
#include <vector>

#include "base/function_ref.h"
#include "passes/precision/layers.h"
#include "workflow/lossy/exam.h"

namespace burnish {

using LayerList = std::vector<const Layer*>;

struct Mix {
  LayerList lowered;
  /// The most sensitive first.
  std::vector<KeptPart> kept;
};

struct MixTrials {
  /// Each grades the model with these layers lowered: on a few samples, and on all that are for selection.
  FunctionRef<Grade(const LayerList&)> quick;
  FunctionRef<Grade(const LayerList&)> full;
  FunctionRef<void(double done)> on_progress;
};

/// Measures each layer alone, and keeps in fp32 the fewest of the most sensitive with which the model fits. They may
/// have at most `most_kept` matmul weights; where that is not enough, it gives the most accurate mix within it.
Mix search_mix(const LayerList& layers, int64_t most_kept, const MixTrials& trials);

/// Tables do not count.
int64_t matmul_weights(std::span<const Layer* const> layers);

}  // namespace burnish
