#include "cli/failure.h"

#include <new>

#include "base/log.h"
#include "base/os/signals.h"
#include "cli/terminal/console.h"
#include "qwick/error.h"

namespace qwick::cli {
namespace {

// Scripts depend on these numbers, which docs/commands.md lists.
int exit_code(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalidArgument:
      return 2;
    case ErrorKind::kNotFound:
      return 3;
    case ErrorKind::kBadModel:
      return 4;
    case ErrorKind::kUnsupported:
      return 5;
    case ErrorKind::kContextOverflow:
      return 6;
    case ErrorKind::kOutOfMemory:
      return 7;
    case ErrorKind::kIo:
      return 8;
    case ErrorKind::kNetwork:
      return 9;
    case ErrorKind::kRefused:
      return 10;
  }
  return kFailure;
}

int report(const std::string& cause, int code) {
  log_notice("error: " + cause);
  return code;
}

}  // namespace

int report_failure(const std::exception& failure) {
  if (const auto* error = dynamic_cast<const Error*>(&failure)) return report(error->what(), exit_code(error->kind()));
  if (const auto* output = dynamic_cast<const OutputFailure*>(&failure)) {
    // A reader such as `head` has had enough, so the program ends quietly.
    if (output->code() == std::errc::broken_pipe) return kBrokenPipeStatus;
    return report(output->what(), exit_code(ErrorKind::kIo));
  }
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) {
    return report("out of memory; try a smaller model or --max-model-len", exit_code(ErrorKind::kOutOfMemory));
  }
  return report(failure.what(), kFailure);
}

}  // namespace qwick::cli
