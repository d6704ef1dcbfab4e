#include "base/log.h"
#include "base/os/process.h"
#include "base/os/program.h"
#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/terminal/console.h"

namespace qwick::cli {
namespace {

int execute(const TextToShow& request) {
  standard_output().write(request.text);
  return kSuccess;
}

int dispatch(const Arguments& arguments) {
  show_log_details(arguments.verbose);
  return std::visit([](const auto& command) { return execute(command); }, arguments.command);
}

}  // namespace
}  // namespace qwick::cli

int main(int argc, char** argv) {
  qwick::prepare_process();
  // The library does this too before it loads ONNX Runtime, but by then other threads may be reading the environment.
  qwick::set_environment("ORT_DISABLE_TELEMETRY", "1");
  try {
    return qwick::cli::dispatch(qwick::cli::parse_arguments(qwick::program_arguments(argc, argv)));
  } catch (const std::exception& failure) {
    return qwick::cli::report_failure(failure);
  }
}
