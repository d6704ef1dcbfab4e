#pragma once

#include <filesystem>
#include <string>

#include "base/thread_pool.h"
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

// The file name for this source's conversion. It changes when the source's files or the quantisation do.
// Cheap: it reads no weights.
std::string converted_name(const ModelSource& source, Quantization quantization);

// Writes the file that ModelFile opens, streaming and atomically. A GGUF keeps its values, whatever the quantisation.
void convert(const ModelSource& source, Quantization quantization, const std::filesystem::path& destination,
             ThreadPool& pool, const ProgressHandler& on_progress);

}  // namespace qwick
