#pragma once

#include "formats/config.h"
#include "formats/gguf_file.h"
#include "formats/tensor_directory.h"

namespace qwick {

// Returns a valid config. Only the tensors tell the vocabulary's size and whether the head is tied.
ModelConfig parse_gguf_config(const GgufFile& file, const TensorDirectory& directory);

}  // namespace qwick
