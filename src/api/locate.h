#pragma once

#include <filesystem>
#include <string>

#include "qwick/model.h"

namespace qwick {

struct LocatedModel {
  std::string name;
  std::string base_name;  // without its owner or its folder, such as "Qwen3.5-2B-Q4_K_M"
  bool is_gguf;
  std::filesystem::path converted_file;
};

// From what the user named to a converted file in the store, downloading and converting as needed.
LocatedModel locate_model(const ModelOptions& options, int threads);

}  // namespace qwick
