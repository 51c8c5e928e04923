#pragma once

#include <span>
#include <vector>

#include "flows/examples.h"
#include "flows/stage.h"
#include "workflow/cache/cache.h"

namespace burnish::flows {

/// How much of a data set is needed, from the least to the most.
enum class Need : uint8_t { kNothing, kOneBatch, kSamples, kEverything };

/// One for each of the workflow's `data`. Timing needs nothing where no model will be timed.
std::vector<Need> needs_of(const Workflow& workflow, bool anything_is_timed);

/// Whether inputs that Burnish makes up take its place, since it is only for timing and its script is missing.
bool is_replaced(const DataConfig& config, Need need);

/// What a script makes goes into `scratch`, since only running it shows whether it has changed. All else is cached.
DataSet load_data(Host& host, Cache& cache, const DataConfig& config, Need need, const Stage& model,
                  const std::filesystem::path& scratch, Progress& progress);

}  // namespace burnish::flows
