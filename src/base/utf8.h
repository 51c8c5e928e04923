#pragma once

#include <string_view>

namespace burnish {

inline std::string_view without_byte_order_mark(std::string_view contents) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return contents.substr(contents.starts_with(kMark) ? kMark.size() : 0);
}

}  // namespace burnish
