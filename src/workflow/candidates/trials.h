#pragma once

// Making and measuring the lossy candidates.
#include <functional>
#include <span>
#include <vector>

#include "workflow/candidates/workshop.h"
#include "workflow/job/stored_work.h"
#include "workflow/reports/stored_probes.h"

namespace burnish {

struct TrialSetting {
  const Subject& subject;
  /// Null for a model that cannot be fed.
  const Samples* samples;
  /// Gives the right values. Null where nothing may be run, for `reason_not_to_run`.
  const Runner* baseline;
  std::string reason_not_to_run;
  std::span<const AnsweredProbe> probes;
  /// Whether a running candidate is faster than the lossless ones of its runtime. `auto` mixes only those that are.
  std::function<bool(const Entrant&)> gains_speed;
  /// Calibration runs the engine in this process, which it must not do where that failed in a worker.
  bool engine_is_sound = true;
  bool engine_only = false;
  /// Keeps each candidate as it is finished.
  StoredWork* stored = nullptr;
};

/// Each that stands has a `grade`, unless it was not run, and still has its runner. `auto` may make none, and then says
/// why in the report.
std::vector<Entrant> try_precisions(const TrialSetting& setting, Workshop& workshop, Report& report,
                                    Progress& progress);

}  // namespace burnish
