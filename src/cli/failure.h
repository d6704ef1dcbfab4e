#pragma once

#include <exception>

namespace qwick::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;

// Writes the one line that names the cause, and returns its exit code.
int report_failure(const std::exception& failure);

}  // namespace qwick::cli
