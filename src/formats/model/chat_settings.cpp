#include "formats/model/chat_settings.h"

#include <algorithm>

#include "base/error.h"
#include "formats/reading/fields.h"

namespace qwick {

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
