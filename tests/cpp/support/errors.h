#pragma once

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/function_ref.h"

namespace burnish {

inline testing::AssertionResult fails_with(FunctionRef<void()> work, std::string_view words) {
  try {
    work();
  } catch (const Error& error) {
    if (std::string_view(error.what()).contains(words)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "there was no error";
}

}  // namespace burnish

/// Expects an Error whose message contains `words`.
#define EXPECT_ERROR(expression, words) EXPECT_TRUE(::burnish::fails_with([&] { (void)(expression); }, words))
