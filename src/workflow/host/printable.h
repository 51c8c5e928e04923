#pragma once

#include <string>
#include <string_view>

namespace burnish {

/// One line that a terminal shows as it is: control characters, and bytes that are not UTF-8, are spelled as \xNN.
std::string printable(std::string_view words);

}  // namespace burnish
