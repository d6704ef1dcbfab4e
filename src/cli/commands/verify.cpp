#include "base/strings/utf8.h"
#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/terminal/console.h"
#include "cli/terminal/progress_display.h"
#include "qwick/diagnostics.h"

#include "base/fmt.h"

namespace qwick::cli {

int execute(const VerifyArguments& arguments) {
  const auto print = [](const Finding& finding) {
    standard_output().write(
        fmt::format("{:<28}  {}{}\n", finding.subject, finding.ok ? "" : "FAILED: ", printable_line(finding.detail)));
  };
  ProgressDisplay display;
  ModelOptions options = arguments.model;
  options.on_progress = [&](const Progress& progress) { display.show(progress); };
  const bool passed = verify(options, print);
  print({"Result", passed ? "all checks passed" : "please put this report in a bug", passed});
  return passed ? kSuccess : kFailure;
}

}  // namespace qwick::cli
