#pragma once

#include <atomic>
#include <string_view>

#include "qwick/model.h"

namespace qwick::cli {

// What the user typed, with the pictures that its <img> tags name. `cancel` may be null, and is polled.
Message user_message(const Model& model, std::string_view text, const std::atomic<bool>* cancel);

// From the value of --system.
Message system_message(std::string_view option);

}  // namespace qwick::cli
