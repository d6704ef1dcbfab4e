#pragma once

#include "cli/options/arguments.h"
#include "cli/options/section.h"

namespace qwick::cli {

void add_serve_options(CLI::App& command, ServeArguments& options);
// Adds the options of `serve` that have nothing to do with the network.
void add_batch_options(CLI::App& command, ServeArguments& options);

// Settles the options that depend on others.
server::ServerOptions to_server_options(const ServeArguments& arguments);

}  // namespace qwick::cli
