#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flows/drafts/verification.h"

namespace burnish::flows {

struct StepResult {
  Step step;
  /// That of its entry in the cache.
  std::string digest;
  /// Absent where it failed or was rejected, as its `check` then says.
  std::optional<Stage> stage;
  Check check;
  std::vector<std::string> warnings;
  /// Since 1970, and for how long it was worked on, be that in an earlier run.
  double started = 0;
  double seconds = 0;
  bool reused = false;
};

/// The step with its options corrected for the accelerator.
Step settled(Step step, const Accelerator& accelerator, std::vector<std::string>& warnings);

/// The steps, with a conversion to ONNX wherever one is needed and missing.
std::vector<Step> with_conversions(std::vector<Step> steps, bool starts_as_onnx);

/// Makes and verifies the step's model, unless the cache has it. A failure is part of the result.
StepResult perform(const Workplace& place, const Step& step, const Stage& input, const DataSet* data);

/// Of a step that was performed elsewhere, and whose entry is in this cache now.
Stage stage_in(const CacheEntry& entry, const Stage& input);

}  // namespace burnish::flows
