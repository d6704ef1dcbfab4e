#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/vocabulary.h"

namespace qwick {

class Fields;

// What the model's own files recommend; a field that they do not name is unset.
struct SamplingHints {
  std::optional<float> temperature, top_p, min_p, repetition_penalty, presence_penalty;
  std::optional<int> top_k;

  bool operator==(const SamplingHints&) const = default;
};

struct ChatSettings {
  std::string chat_template;         // empty if the model has none
  std::string bos_token, eos_token;  // the template's variables
  std::vector<Token> stop_tokens;
  SamplingHints sampling;

  bool operator==(const ChatSettings&) const = default;
};

// What a file type calls the hints. The defaults are generation_config.json's names.
struct SamplingKeys {
  std::string temperature = "temperature";
  std::string top_p = "top_p";
  std::string min_p = "min_p";
  std::string repetition_penalty = "repetition_penalty";
  std::string presence_penalty = "presence_penalty";
  std::string top_k = "top_k";
};

// A hint outside its range, such as the top_k of -1 that means "off" elsewhere, is left unset.
SamplingHints read_sampling_hints(const Fields& fields, const SamplingKeys& keys);

// Reads a key that holds one id, a list of ids or nothing.
std::vector<Token> read_token_ids(const Fields& fields, const std::string& key, int vocabulary_size);

// Adds the tokens that end a turn, which many configs leave out, then sorts the list and drops repeats.
void complete_stop_tokens(ChatSettings& chat, const Vocabulary& vocabulary);

}  // namespace qwick
