#pragma once

#include <atomic>
#include <string_view>

#include "cli/conversation/assistant.h"

namespace qwick::cli {

// What the user typed, with the pictures that its <img> tags name. `cancel` may be null, and is polled.
Turn user_message(const Assistant& assistant, std::string_view text, const std::atomic<bool>* cancel);

// Makes a system message from the value of --system.
Turn system_message(std::string_view option);

}  // namespace qwick::cli
