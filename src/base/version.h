#pragma once

#include <string_view>

namespace burnish {

std::string_view version();

}  // namespace burnish
