#pragma once

#include <string_view>
#include <vector>

#include "measure/delimited_text.h"

namespace burnish {

/// The text of each row of JSON Lines, or of each item where the whole is one list. A list on a single line is a row
/// itself if `expects_lines`.
std::vector<Record> json_rows(std::string_view source, bool expects_lines);

}  // namespace burnish
