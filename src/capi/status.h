#pragma once

#include <cstring>

#include "base/error.h"
#include "capi/burnish.h"

namespace burnish::capi {

/// A failure that knows its status.
struct Refusal : std::runtime_error {
  Refusal(burnish_status its_status, const std::string& message) : runtime_error(message), status(its_status) {}

  burnish_status status;
};

/// Runs `work`, whose Errors get this status.
template <class Work>
decltype(auto) failing_as(burnish_status status, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Refusal{status, error.what()};
  }
}

inline void expect_given(const void* pointer, std::string_view name) {
  if (pointer == nullptr) throw Refusal{BURNISH_BAD_ARGUMENT, text("{} is null", name)};
}

/// A struct that starts with its size, which an earlier release's may have fewer fields than.
template <class Options>
Options read_options(const Options* given) {
  Options options{};
  if (given == nullptr) return options;
  if (given->size < sizeof(size_t) || given->size > sizeof(Options)) {
    throw Refusal{BURNISH_BAD_ARGUMENT,
                  text("the options' size is {}, but this library's are of {} bytes", given->size, sizeof(Options))};
  }
  std::memcpy(&options, given, given->size);
  return options;
}

}  // namespace burnish::capi
