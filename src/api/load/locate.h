#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "api/load/conversions.h"
#include "base/machine/machine.h"
#include "formats/model_file/model_file.h"
#include "formats/reading/source.h"
#include "ops/backend.h"
#include "qwick/model.h"

namespace qwick {

struct LocatedModel {
  std::string name;
  std::string base_name;                     // without its owner or its folder, such as "Qwen3.5-2B-Q4_K_M"
  std::optional<Quantization> quantization;  // unset if the weights are fixed
  std::filesystem::path converted_file;  // in the store, which lacks it if the user has it; empty for random weights
  ModelFile file;
  ChatSettings chat;          // the file's, but with the defaults that an MNN config has now
  std::string mended_damage;  // as in Conversion
};

// Downloads a hub name if need be, or checks and mends the download. It leaves a path as it is.
std::filesystem::path checked_path(const std::string& name, const StoreOptions& store,
                                   const ProgressHandler& on_progress);

void note_if_fixed(const ModelSource& source, std::optional<Quantization> wanted);

// The config.json of an MNN folder has defaults for the back end and the threads.
ModelOptions with_folder_defaults(ModelOptions options);
// The backend_type of such a folder, or else nothing.
std::string folder_backend(const ModelOptions& options);

// From what the user named to a converted file in the store, downloading and converting as needed. The back end decides
// the default quantisation.
LocatedModel locate_model(const ModelOptions& options, int threads, const Backend& backend,
                          Checks checks = Checks::kWhatHasChanged);

// What the model may use of an accelerator's memory, or of the host's.
Allowance<std::uint64_t> memory_budget(const ModelOptions& options, const Backend& backend);

}  // namespace qwick
