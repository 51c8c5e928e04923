#pragma once

#include <string>

#include "workflow/reports/report.h"

namespace burnish {

/// report.json, which `export` and `compile` print too.
std::string document(const Report& report);

}  // namespace burnish
