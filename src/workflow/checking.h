#pragma once

#include <span>
#include <string>
#include <vector>

#include "workflow/workshop.h"

namespace burnish {

/// One call that every candidate must get right.
struct Case {
  Batch inputs;
  /// Loss is measured on the samples where there are some, and else on the probes.
  bool is_sample = false;
};

/// The probes, smallest first: a disagreement is then settled where that is cheapest.
std::vector<Case> probe_cases(const Samples& samples);

/// Compares each entrant that has a runner with the first, the baseline, and leaves it ok, rejected or failed. All
/// outputs are asked for together, and the counted ones alone as well. When the baseline is not running, fails or is
/// found wrong, the values come from the unfused engine.
void check_entrants(const Subject& subject, std::span<const Case> cases, std::span<Entrant> entrants,
                    Judge::Opener open_like_baseline, Report& report, Progress& progress);

/// A runner that repeats what `runner` answered on `cases`, which must outlive it, and holds nothing else.
std::unique_ptr<Runner> record_answers(const Runner& runner, std::span<const Case> cases);

}  // namespace burnish
