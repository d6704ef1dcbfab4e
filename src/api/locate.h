#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/machine.h"
#include "formats/model_file.h"
#include "ops/backend.h"
#include "qwick/model.h"

namespace qwick {

struct LocatedModel {
  std::string name;
  std::string base_name;                     // without its owner or its folder, such as "Qwen3.5-2B-Q4_K_M"
  std::optional<Quantization> quantization;  // unset for a GGUF
  std::filesystem::path converted_file;      // empty for random weights
  ModelFile file;
};

// From what the user named to a converted file in the store, downloading and converting as needed. The back end decides
// the default quantisation.
LocatedModel locate_model(const ModelOptions& options, int threads, const Backend& backend);

// What the model may use of an accelerator's memory, or of the host's.
Allowance<std::uint64_t> memory_budget(const ModelOptions& options, const Backend& backend);

}  // namespace qwick
