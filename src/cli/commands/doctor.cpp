#include <algorithm>

#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/terminal/console.h"
#include "qwick/diagnostics.h"

#include "base/fmt.h"

namespace qwick::cli {

int execute(const DoctorArguments& /*arguments*/) {
  const std::vector<Finding> findings = diagnose();
  size_t width = 0;
  for (const Finding& finding : findings) width = std::max(width, finding.subject.size());
  for (const Finding& finding : findings) {
    standard_output().write_untrusted(
        fmt::format("{:<{}}  {}{}\n", finding.subject, width, finding.ok ? "" : "FAILED: ", finding.detail));
  }
  return std::ranges::all_of(findings, &Finding::ok) ? kSuccess : kFailure;
}

}  // namespace qwick::cli
