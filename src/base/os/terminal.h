#pragma once

#include <optional>

#include "base/os/streams.h"

namespace qwick {

bool is_terminal(Descriptor descriptor);
std::optional<int> terminal_columns(Descriptor descriptor);
// Returns whether it is a terminal that acts on escape sequences.
bool understands_escapes(Descriptor descriptor);

}  // namespace qwick
