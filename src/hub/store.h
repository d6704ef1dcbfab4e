#pragma once

#include <filesystem>
#include <optional>

namespace qwick {

// $QWICK_HOME, else qwick under $XDG_CACHE_HOME or ~/.cache. It may not exist yet.
std::filesystem::path store_root();

// Where converted models are kept.
std::filesystem::path converted_models_folder();

// Where downloads are kept, as HUB/OWNER/NAME/REVISION/FILE.
std::filesystem::path downloaded_models_folder();

// $XDG_CACHE_HOME, else ~/.cache.
std::optional<std::filesystem::path> user_cache_folder();

// Absolute, with a leading "~/" expanded: no shell does that for a Dockerfile or a service unit.
std::optional<std::filesystem::path> path_from_environment(const char* name);

}  // namespace qwick
