#pragma once

#include <map>
#include <string>

#include "flows/running_model.h"

namespace burnish::flows {

/// By the figures' own names.
using Figures = std::map<std::string, double>;

/// Runs all of `data`, for an accuracy metric or a custom one of predictions.
Figures score_predictions(Host& host, const RunningModel& model, const Metric& metric, const DataSet& data);

/// What the user's function returned: a number for the only figure, or one by each name.
Figures figures_in(const Field& returned, const Metric& metric);

}  // namespace burnish::flows
