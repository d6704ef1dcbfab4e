#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace qwick {

std::string_view version();

struct Finding {
  std::string subject;  // such as "Threads"
  std::string detail;   // what was found or would be chosen, and why
  bool ok = true;
};

// Cores, instruction sets, limits and the store, then a self-test of each set of kernels that this machine can run.
std::vector<Finding> diagnose();

}  // namespace qwick
