#pragma once

#include "cli/section.h"
#include "server/options.h"

namespace qwick::cli {

void add_serve_options(CLI::App& command, server::ServerOptions& options);

}  // namespace qwick::cli
