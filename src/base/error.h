#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "base/format.h"

namespace burnish {

/// A failure whose message is fit to show to the user as it is.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(std::string_view pattern, const Args&... arguments) {
  throw Error(text(pattern, arguments...));
}

/// Runs `work`, and puts `context` in front of the message of any Error from it.
template <class Work>
decltype(auto) with_context(std::string_view context, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", context, error.what());
  }
}

/// The operating system's words for the current `errno`.
std::string last_system_error();

}  // namespace burnish
