#pragma once

#include <optional>

#include "base/os/streams.h"

namespace qwick {

bool is_terminal(Descriptor descriptor);
std::optional<int> terminal_columns(Descriptor descriptor);

// Takes the user's locale for decoding keys. Containers often have none, though their terminals send UTF-8.
void use_utf8_locale();

// Makes Ctrl-Z on standard input a key like any other, until the terminal's modes are next restored.
void read_suspend_key_as_input();
// Stops this process's job as Ctrl-Z would have, and returns when the shell resumes it.
void suspend_job();

}  // namespace qwick
