#pragma once

#include <string_view>

namespace burnish {

std::string_view page_style();

/// For inja. It is rendered over the fields of report.json, and those that report_page.cpp puts under `page`.
std::string_view page_template();

}  // namespace burnish
