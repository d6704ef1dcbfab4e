#pragma once

#include <filesystem>

#include "formats/reading/checkpoint.h"

namespace qwick::mnn {

// Reads tokenizer.mtok or the older tokenizer.txt into the checkpoint's vocabulary and stop tokens. The checkpoint's
// config must already be set.
void read_tokenizer(const std::filesystem::path& path, Checkpoint& checkpoint);

}  // namespace qwick::mnn
