#pragma once

#include <filesystem>
#include <string>

#include "qwick/types.h"

namespace qwick {

// A model as the user has it.
struct ModelSource {
  enum class Kind { kSafetensors, kGguf };
  Kind kind;
  std::filesystem::path path;  // absolute: the folder, or the GGUF file
};

// Takes a folder, the config.json in a folder, or a GGUF file.
ModelSource find_source(const std::filesystem::path& path);

// "q4", "q8" or "bf16"; for a GGUF, always "gguf".
std::string weights_label(const ModelSource& source, Quantization quantization);

// The file name for this source's conversion. It changes when the source's files or the quantisation do.
// Cheap: it reads no weights.
std::string converted_name(const ModelSource& source, Quantization quantization);

}  // namespace qwick
