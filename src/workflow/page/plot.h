#pragma once

#include <string>

#include "workflow/reports/report.h"

namespace burnish {

/// An SVG element of that size, with each candidate's speed over its loss. The page's style sheet colours it. Empty
/// where no candidate was timed.
std::string speed_and_loss_plot(const Report& report, double width, double height);

}  // namespace burnish
