#pragma once

#include <string_view>

#include "formats/model_file.h"

namespace qwick {

struct SamplingSettings {
  float temperature = 1;
  float top_p = 1;
  int top_k = 0;
  float presence_penalty = 0;
  float repetition_penalty = 1;
  float min_p = 0;
};

struct ThinkingMode {
  bool on = false;
  bool on_by_default = false;
};

// What the model's card recommends for the mode. A model's files describe its default mode, and win in that one.
SamplingSettings recommended_sampling(std::string_view architecture, const SamplingHints& from_files,
                                      ThinkingMode mode);

}  // namespace qwick
