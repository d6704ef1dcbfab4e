#include "formats/chat_settings.h"

#include <algorithm>

#include "base/error.h"
#include "formats/config.h"
#include "formats/fields.h"

namespace qwick {
namespace {

template <class T>
std::optional<T> read_hint(const Fields& fields, const std::string& key, T least, T most) {
  const std::optional<T> value = fields.find<T>(key);
  return value && *value >= least && *value <= most ? value : std::nullopt;
}

}  // namespace

SamplingHints read_sampling_hints(const Fields& fields, const SamplingKeys& keys) {
  return {.temperature = read_hint(fields, keys.temperature, 0.0F, 100.0F),
          .top_p = read_hint(fields, keys.top_p, 1e-6F, 1.0F),
          .min_p = read_hint(fields, keys.min_p, 0.0F, 1.0F),
          .repetition_penalty = read_hint(fields, keys.repetition_penalty, 0.01F, 100.0F),
          .presence_penalty = read_hint(fields, keys.presence_penalty, -2.0F, 2.0F),
          .top_k = read_hint(fields, keys.top_k, 0, kMaxVocabularySize)};
}

std::vector<Token> read_token_ids(const Fields& fields, const std::string& key, int vocabulary_size) {
  if (!fields.has(key)) return {};
  std::vector<Token> ids =
      fields.holds<std::vector<Token>>(key) ? fields.get<std::vector<Token>>(key) : std::vector{fields.get<Token>(key)};
  for (const Token id : ids) {
    if (id < 0 || id >= vocabulary_size) fields.reject(key, fmt::format("a token id below {}", vocabulary_size));
  }
  return ids;
}

void complete_stop_tokens(ChatSettings& chat, const Vocabulary& vocabulary) {
  std::vector<Token>& stops = chat.stop_tokens;
  for (Token id = 0; id < std::ssize(vocabulary.tokens); ++id) {
    const Vocabulary::Kind kind = vocabulary.kinds[id];
    if (kind != Vocabulary::Kind::kSpecial && kind != Vocabulary::Kind::kAdded) continue;
    const std::string& text = vocabulary.tokens[id];
    if (text == "<|im_end|>" || text == "<|endoftext|>" || text == chat.eos_token) stops.push_back(id);
  }
  std::sort(stops.begin(), stops.end());
  stops.erase(std::unique(stops.begin(), stops.end()), stops.end());
}

}  // namespace qwick
