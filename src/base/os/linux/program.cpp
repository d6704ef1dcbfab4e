#include "base/os/program.h"

#include <fcntl.h>

#include <csignal>

#include "base/os/streams.h"

namespace qwick {

void prepare_process() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // The next file to be opened would take the descriptor of a closed standard stream, and receive the stream's output.
  for (const Descriptor descriptor : {kStandardInput, kStandardOutput, kStandardError}) {
    // A new descriptor takes the lowest free number. It is opened to read, so that writes still fail.
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

std::vector<std::string> program_arguments(int count, char** arguments) { return {arguments + 1, arguments + count}; }

}  // namespace qwick
