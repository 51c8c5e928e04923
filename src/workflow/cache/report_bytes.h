#pragma once

#include <string>
#include <string_view>

#include "workflow/reports/report.h"

namespace burnish {

/// All of a report but the user's texts, for this build of Burnish alone to read.
std::string report_to_bytes(const Report& report);
Report report_from_bytes(std::string_view bytes);
std::string candidate_to_bytes(Candidate candidate);
Candidate candidate_from_bytes(std::string_view bytes);

}  // namespace burnish
