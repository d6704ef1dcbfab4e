#pragma once

#include "base/vocabulary.h"
#include "formats/chat_settings.h"
#include "formats/gguf_file.h"

namespace qwick {

Vocabulary read_gguf_vocabulary(const GgufFile& file, int vocabulary_size);
ChatSettings read_gguf_chat_settings(const Fields& metadata, const Vocabulary& vocabulary);

}  // namespace qwick
