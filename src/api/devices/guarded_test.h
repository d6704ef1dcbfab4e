#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>

#include "qwick/diagnostics.h"

namespace qwick {

// A test that enters a driver at every start, and so must not crash or hang at every start.
struct GuardedTest {
  using Progress = std::function<void()>;

  std::string subject;
  // It calls `progress` after each of its parts. It must own all that it uses, since it is left running if it hangs.
  std::function<Finding(const Progress& progress)> body;
  std::filesystem::path folder;  // for the count of its unfinished runs; may be empty
  std::string conditions;        // When these change, it is counted afresh.
  // This is for one part. It allows for a driver that first has to compile the kernels.
  std::chrono::milliseconds patience = std::chrono::minutes(3);

  // Fails without running the body if that has hung, or has twice ended the process. Once could have been Ctrl-C.
  Finding run() const;
  // Runs the body whatever happened before.
  Finding run_again() const;
};

}  // namespace qwick
