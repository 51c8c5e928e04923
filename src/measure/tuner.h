#pragma once

#include "runners/engine.h"

namespace burnish {

struct TuningResult {
  /// The uses that had variants to choose among, and those where another than the default won.
  int uses = 0;
  int changed = 0;
  /// Of a whole call.
  double seconds_before = 0;
  double seconds_after = 0;
  /// Every variant that was timed, by use, as the seconds of a whole call.
  std::map<std::string, std::map<std::string, double>> trials;
};

/// Finds the fastest variant of each kernel that this call uses, and leaves them in the engine's tuning. Variants are
/// timed inside whole calls, where the caches hold what they really will. One wins only if it is clearly faster than
/// the default, and gives its answers.
TuningResult tune(const EngineRunner& engine, std::span<const NamedTensor> inputs, std::span<const std::string> outputs,
                  FunctionRef<void(double done)> on_progress);

}  // namespace burnish
