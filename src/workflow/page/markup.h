#pragma once

#include <string>
#include <string_view>

#include "base/format.h"
#include "workflow/host/printable.h"

namespace burnish {

/// Words that stay text in HTML and in SVG, between tags and in an attribute.
inline std::string as_markup(std::string_view words) {
  std::string escaped;
  for (const char letter : printable(words)) {
    escaped += std::string_view("&<>\"'").contains(letter) ? text("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

}  // namespace burnish
