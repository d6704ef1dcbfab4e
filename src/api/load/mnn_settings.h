#pragma once

#include <filesystem>
#include <string>

#include "formats/reading/fields.h"
#include "qwick/model.h"

// The config.json of an MNN folder has settings for running the model, which its users edit and expect to count.
namespace qwick {

inline constexpr const char* kMnnCpu = "cpu";  // MNN's name for that back end, which is ours too

// Reads the config that was named, if one was, and else the folder's.
Fields read_mnn_config(const std::filesystem::path& named, const std::filesystem::path& folder);

// Fills in the back end and the threads from such a config, where the options leave them open.
ModelOptions with_folder_defaults(ModelOptions options);
// The backend_type of such a config. It is empty for any other model.
std::string folder_backend(const ModelOptions& options);

}  // namespace qwick
