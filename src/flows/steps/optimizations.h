#pragma once

// `optimize` is the workflow whose one step is BurnishOptimize.

#include <optional>

#include "flows/workflow.h"
#include "workflow/job/subject.h"

namespace burnish::flows {

/// That step's options, for the flags that are not at their defaults.
Field optimization_options(const BuildOptions& options);

/// Absent for any other workflow.
std::optional<BuildOptions> as_optimization(const Workflow& workflow, const Limits& limits);

}  // namespace burnish::flows
