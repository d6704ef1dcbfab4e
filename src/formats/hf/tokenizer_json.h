#pragma once

#include <filesystem>

#include "types/vocabulary.h"

namespace qwick {

// Reads a byte-level BPE as the `tokenizers` library saves it. A setting that would change the ids, and that a
// Vocabulary cannot express, is refused as unsupported.
Vocabulary read_tokenizer_json(const std::filesystem::path& path);

}  // namespace qwick
