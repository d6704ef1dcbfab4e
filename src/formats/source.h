#pragma once

#include <filesystem>
#include <optional>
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

// For a .json file, or a folder with a config.json, if there are no weights beside it.
std::optional<std::filesystem::path> find_bare_config(const std::filesystem::path& path);

// The MTP head that lies beside a GGUF file: for Model-Q4_0.gguf, mtp-Model-Q4_0.gguf or the same in another type.
std::optional<std::filesystem::path> find_mtp_file(const std::filesystem::path& gguf);

// The name of its folder or file, in characters that are safe anywhere.
std::string readable_name(const ModelSource& source);

// "q4", "q8", "bf16" or "f32"; for a GGUF, always "gguf".
std::string weights_label(const ModelSource& source, Quantization quantization);

// The file name for this source's conversion. It changes when the source's files or the quantisation do.
// Cheap: it reads no weights.
std::string converted_name(const ModelSource& source, Quantization quantization);

// Removes, from beside a file of that name, the same conversion of what its source used to be, with the files
// that were kept beside it.
void remove_superseded(const std::filesystem::path& converted);

}  // namespace qwick
