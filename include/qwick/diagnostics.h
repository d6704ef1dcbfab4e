#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "qwick/model.h"

namespace qwick {

QWICK_API std::string_view version();

// Returns the values that ModelOptions::backend accepts, whether or not this machine has such a device.
QWICK_API std::vector<std::string_view> backend_names();

struct Finding {
  std::string subject;  // such as "Threads"
  std::string detail;   // what was found or would be chosen, and why
  bool ok = true;
};

// Reports the cores, instruction sets, limits and store, then self-tests each set of kernels that this machine can run.
QWICK_API std::vector<Finding> diagnose();

// Checks this build on a model and this machine: its kernels against the reference back end, a prompt in pieces against
// the whole, cached against cold, and the model's known answers. Some checks are slow, so each is reported as it ends.
// Returns whether all passed.
QWICK_API bool verify(const ModelOptions& options, const std::function<void(const Finding&)>& report);

}  // namespace qwick
