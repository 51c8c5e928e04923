#pragma once

#include "flows/stage.h"
#include "flows/workflow.h"
#include "workflow/cache/cache.h"

namespace burnish::flows {

/// Finds the model, which is downloaded or exported if need be. Fails on anything wrong with it.
Stage input_stage(Host& host, Cache& cache, const InputModel& model, Progress& progress);

}  // namespace burnish::flows
