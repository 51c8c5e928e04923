#pragma once

#include <fmt/base.h>

#include <string>
#include <string_view>

namespace burnish {
namespace detail {

std::string format_erased(std::string_view pattern, fmt::format_args arguments);

// Hides the enclosing namespace's overloads: through them a plain number would convert to a Dim.
void to_string() = delete;

// Lets paths, and any type with a to_string beside it, be format arguments without fmt's heavy headers.
template <class T>
decltype(auto) formattable(const T& value) {
  if constexpr (requires { to_string(value); }) {
    return to_string(value);
  } else if constexpr (requires { value.native(); }) {
    return value.string();
  } else {
    return (value);
  }
}

template <class... Args>
std::string format_values(std::string_view pattern, const Args&... arguments) {
  return format_erased(pattern, fmt::make_format_args(arguments...));
}

}  // namespace detail

/// Formats in fmt's syntax. Not named `format`, which argument lookup would confuse with std::format.
template <class... Args>
std::string text(std::string_view pattern, const Args&... arguments) {
  return detail::format_values(pattern, detail::formattable(arguments)...);
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string result;
  std::string_view before;
  for (const auto& item : items) {
    result += before;
    result += text("{}", item);
    before = separator;
  }
  return result;
}

}  // namespace burnish
