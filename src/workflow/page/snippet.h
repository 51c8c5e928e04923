#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "workflow/reports/report.h"

namespace burnish {

/// Python's spelling of a name or a path, whatever bytes it holds.
std::string python_literal(std::string_view words);

/// The lines of a Python program that opens the result with the class that suits it.
std::vector<std::string> loading_snippet(const Report& report);

}  // namespace burnish
