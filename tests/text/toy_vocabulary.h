#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"
#include "types/vocabulary.h"

namespace qwick::test {

inline Token add_token(Vocabulary& vocabulary, std::string_view text, Vocabulary::Kind kind) {
  vocabulary.tokens.emplace_back(text);
  vocabulary.kinds.push_back(kind);
  return static_cast<Token>(vocabulary.tokens.size()) - 1;
}

inline void add_merge(Vocabulary& vocabulary, const std::string& left, const std::string& right) {
  const auto id_of = [&](const std::string& text) {
    const auto found = std::find(vocabulary.tokens.begin(), vocabulary.tokens.end(), text);
    if (found == vocabulary.tokens.end()) return add_token(vocabulary, text, Vocabulary::Kind::kNormal);
    return static_cast<Token>(found - vocabulary.tokens.begin());
  };
  vocabulary.merges.push_back({id_of(left), id_of(right), id_of(left + right)});
}

// Qwen's settings and tags, with each byte as the token of its own value and two newlines as the only merge.
inline Vocabulary toy_vocabulary() {
  Vocabulary vocabulary{.nfc = true};
  vocabulary.split_patterns = {
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*)"
      R"(|\s*[\r\n]+|\s+(?!\S)|\s+)"};
  for (int byte = 0; byte < 256; ++byte) {
    add_token(vocabulary, std::string(1, static_cast<char>(byte)), Vocabulary::Kind::kNormal);
  }
  add_merge(vocabulary, "\n", "\n");
  for (const char* text : {"<|im_start|>", "<|im_end|>", "<|image_pad|>"}) {
    add_token(vocabulary, text, Vocabulary::Kind::kSpecial);
  }
  for (const char* text : {"<think>", "</think>", "<tool_response>", "</tool_response>"}) {
    add_token(vocabulary, text, Vocabulary::Kind::kAdded);
  }
  return vocabulary;
}

// The text of each token, for expectations that can be read.
inline std::vector<std::string> spell(const Tokenizer& tokenizer, const std::vector<Token>& tokens) {
  std::vector<std::string> texts;
  texts.reserve(tokens.size());
  for (const Token token : tokens) texts.emplace_back(tokenizer.bytes(token, SpecialTokens::kShow));
  return texts;
}

}  // namespace qwick::test
