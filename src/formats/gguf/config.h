#pragma once

#include "formats/gguf/file.h"
#include "formats/model/config.h"
#include "formats/reading/tensor_directory.h"

namespace qwick {

// Returns a valid config. Only the tensors tell the vocabulary's size and whether the head is tied.
ModelConfig parse_gguf_config(const GgufFile& file, const TensorDirectory& directory);

}  // namespace qwick
