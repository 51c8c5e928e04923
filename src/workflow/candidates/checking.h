#pragma once

#include <span>
#include <string>
#include <vector>

#include "workflow/candidates/workshop.h"
#include "workflow/reports/stored_probes.h"
#include "workflow/samples/cases.h"

namespace burnish {

/// Compares each entrant that has a runner with the first, the baseline, and leaves it ok, rejected or failed. All
/// outputs are asked for together, and the counted ones alone as well. When the baseline is not running, fails or is
/// found wrong, the values come from the unfused engine, and where that cannot run the model, all stay unverified.
/// Returns the probes that may be stored, with their right answers.
std::vector<AnsweredProbe> check_entrants(const Subject& subject, std::span<const Case> cases,
                                          std::span<Entrant> entrants, Judge::Opener open_like_baseline, Report& report,
                                          Progress& progress);

/// A runner that repeats what `runner` answered on `cases`, which must outlive it, and holds nothing else.
std::unique_ptr<Runner> record_answers(const Runner& runner, std::span<const Case> cases);

}  // namespace burnish
