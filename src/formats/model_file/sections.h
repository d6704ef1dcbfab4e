#pragma once

#include <string>
#include <string_view>

#include "formats/model/chat_settings.h"
#include "formats/model/config.h"
#include "types/vocabulary.h"

namespace qwick {

struct ModelSettings {
  ModelConfig config;
  ChatSettings chat;
  std::string weights_label;
};

// The contents of two sections of our model file. The decoders check what they return.
std::string encode_settings(const ModelSettings& settings);
ModelSettings decode_settings(std::string_view bytes, const std::string& origin);

std::string encode_vocabulary(const Vocabulary& vocabulary);
Vocabulary decode_vocabulary(std::string_view bytes, int vocabulary_size, std::string_view origin);

}  // namespace qwick
