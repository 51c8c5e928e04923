#pragma once

#include <vector>

#include "measure/data_file.h"

namespace burnish {

/// Varied English text, from search queries to paragraphs, for when the user gives no samples.
std::vector<TextSample> built_in_text();

}  // namespace burnish
