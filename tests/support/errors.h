#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "qwick/error.h"

namespace qwick::test {

// Use as EXPECT_TRUE(fails_with(kind, "words", [&] { ... })).
template <class Action>
testing::AssertionResult fails_with(ErrorKind kind, std::string_view words, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string_view(error.what()).find(words) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "got kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "no error was thrown";
}

}  // namespace qwick::test
