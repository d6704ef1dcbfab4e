#pragma once

#include <filesystem>

#include "formats/reading/checkpoint.h"

namespace qwick::mnn {

// Reads tokenizer.mtok or the older tokenizer.txt into the vocabulary and the stop tokens. It needs the config.
void read_tokenizer(const std::filesystem::path& path, Checkpoint& checkpoint);

}  // namespace qwick::mnn
