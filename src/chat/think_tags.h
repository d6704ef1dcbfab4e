#pragma once

#include <optional>

#include "qwick/types.h"
#include "text/tokenizer.h"

namespace qwick {

// Only these tokens open and close thoughts. The same letters spelled out are text, as when a model quotes a document.
struct ThinkTags {
  Token open, close;
};

inline std::optional<ThinkTags> find_think_tags(const Tokenizer& tokenizer) {
  const std::optional<Token> open = tokenizer.find_added("<think>");
  const std::optional<Token> close = tokenizer.find_added("</think>");
  if (!open || !close) return std::nullopt;
  return ThinkTags{*open, *close};
}

// What may lie round a tag without being part of the thoughts or the answer.
inline constexpr std::string_view kTagPadding = " \t\r\n";

}  // namespace qwick
