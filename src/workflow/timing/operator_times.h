#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/runner.h"
#include "workflow/reports/report.h"

namespace burnish {

/// The mean over `calls` calls, slowest first. Of a workload with new tokens, a call is one of those.
std::vector<OperatorTime> time_operators(const Runner& runner, const Workload& workload,
                                         std::span<const std::string> outputs, int calls);

/// Fills the `profile` of a candidate that was timed on `workload`, where that is cheap. Where it is not, or fails, the
/// report gets a note.
void profile_candidate(Candidate& candidate, const Runner& runner, const Workload& workload, Report& report);

}  // namespace burnish
