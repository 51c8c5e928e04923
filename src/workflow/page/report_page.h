#pragma once

#include <string>

#include "workflow/reports/report.h"

namespace burnish {

/// report.html, a web page that needs no other file.
std::string report_page(const Report& report);

}  // namespace burnish
