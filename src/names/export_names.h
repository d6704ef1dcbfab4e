#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace qwick {

// Describes, for a message, the model that an export was made from, with its name on the hub if one of these paths
// reveals it.
std::string original_model_in(std::span<const std::filesystem::path> clues);

}  // namespace qwick
