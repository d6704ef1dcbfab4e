#pragma once

#include "cli/section.h"
#include "server/options.h"

namespace qwick::cli {

void add_serve_options(CLI::App& command, server::ServerOptions& options);
// Those of them that need no port.
void add_batch_options(CLI::App& command, server::ServerOptions& options);

}  // namespace qwick::cli
