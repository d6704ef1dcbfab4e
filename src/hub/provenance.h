#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "qwick/types.h"

// Checks a model's weights against what is known of their download. Configs and templates are passed over, since people
// edit those on purpose.
namespace qwick {

// The first of the files that lies in the Hugging Face cache and fails the checksum there.
std::optional<std::filesystem::path> find_damaged_blob(std::span<const std::filesystem::path> files,
                                                       const ProgressHandler& on_progress);

// For a model that is named by its path. Throws kBadModel for such a file, or for one that fails a receipt's checksum.
void require_weights_as_downloaded(std::span<const std::filesystem::path> files, const ProgressHandler& on_progress);

}  // namespace qwick
