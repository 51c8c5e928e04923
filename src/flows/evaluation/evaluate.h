#pragma once

#include <map>
#include <span>
#include <string>

#include "flows/examples.h"
#include "flows/stage.h"
#include "flows/venue.h"

namespace burnish::flows {

/// By keys such as "latency-avg". Times are left out where the accelerator is absent.
using Measurements = std::map<std::string, double>;

/// Each metric is taken from the cache unless `fresh`; a time, only if it was measured on this machine.
Measurements evaluate(const Workplace& place, const Stage& stage, std::span<const Metric> metrics,
                      std::span<const DataSet> data, bool fresh);

}  // namespace burnish::flows
