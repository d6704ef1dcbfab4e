#pragma once

#include "formats/gguf/file.h"
#include "formats/model/chat_settings.h"
#include "types/vocabulary.h"

namespace qwick {

Vocabulary read_gguf_vocabulary(const GgufFile& file, int vocabulary_size);
ChatSettings read_gguf_chat_settings(const Fields& metadata, const Vocabulary& vocabulary);

}  // namespace qwick
