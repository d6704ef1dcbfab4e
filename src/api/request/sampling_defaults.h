#pragma once

#include "formats/model/chat_settings.h"
#include "formats/model/config.h"

namespace qwick {

struct SamplingSettings {
  float temperature = 1;
  float top_p = 1;
  int top_k = 0;
  float presence_penalty = 0;
  float repetition_penalty = 1;
  float min_p = 0;
  float frequency_penalty = 0;

  bool operator==(const SamplingSettings&) const = default;
  SamplingSettings without_penalties() const { return {temperature, top_p, top_k, 0, 1, min_p, 0}; }
};

// The sampling settings that the model card advises for each way to use the model.
class SamplingDefaults {
 public:
  struct Use {
    bool thinks = false;
    bool has_pictures = false;
  };

  SamplingDefaults(const ModelConfig& config, const ChatSettings& chat, bool thinks_by_default);

  SamplingSettings advised_for(Use use) const;

 private:
  struct Card {
    SamplingSettings thinking, plain;
    std::optional<SamplingSettings> thinking_on_pictures, plain_on_pictures;
  };

  static Card find_card(const ModelConfig& config, const ChatSettings& chat, bool thinks_by_default);
  bool files_repeat_the_card() const;

  Card card_;
  SamplingHints from_files_;
  bool thinks_by_default_;
};

}  // namespace qwick
