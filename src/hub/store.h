#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "hub/name.h"
#include "hub/sites.h"
#include "qwick/types.h"

namespace qwick {

// The options' folder, else $QWICK_HOME, else qwick under Windows' %LOCALAPPDATA%, $XDG_CACHE_HOME or ~/.cache. It may
// not exist yet.
std::filesystem::path store_root(const StoreOptions& options = {});

// Where converted models are kept.
std::filesystem::path converted_models_folder(const StoreOptions& options = {});

// Where downloads are kept, as HUB/OWNER/NAME/REVISION/FILE.
std::filesystem::path downloaded_models_folder(const StoreOptions& options);
std::filesystem::path download_folder(const Site& site, const HubName& name, const StoreOptions& options);

// "main" for the default branch, whatever the hub calls it, and else "@" and the revision.
std::string revision_folder(const Site& site, std::string_view revision);

// $XDG_CACHE_HOME, else ~/.cache.
std::optional<std::filesystem::path> user_cache_folder();

// Returns the variable's path made absolute, with a leading "~/" expanded, since no shell does that for a Dockerfile or
// a service unit.
std::optional<std::filesystem::path> path_from_environment(const char* name);

// Reads a boolean environment variable the way that huggingface_hub does.
bool is_switched_on(const char* variable);

}  // namespace qwick
