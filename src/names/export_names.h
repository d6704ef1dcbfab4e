#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace qwick {

// Words for the model that an export was made from, with its name on the hub if one of these paths gives that away.
std::string original_model_in(std::span<const std::filesystem::path> clues);

}  // namespace qwick
