#pragma once

#include <filesystem>

namespace qwick {

// $QWICK_HOME, else qwick under $XDG_CACHE_HOME or ~/.cache. It may not exist yet.
std::filesystem::path store_root();

// Where converted models are kept.
std::filesystem::path converted_models_folder();

}  // namespace qwick
