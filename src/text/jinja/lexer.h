#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "qwick/error.h"

namespace qwick::jinja {

struct Lexeme {
  enum class Kind { kText, kOpenOutput, kOpenTag, kClose, kName, kInteger, kFloat, kString, kSymbol, kEnd };
  Kind kind;
  std::string text;  // a string literal's has its escapes resolved
  int line;
};

// Drops comments, and the whitespace that `-`, trim_blocks and lstrip_blocks remove. The last lexeme is kEnd.
std::vector<Lexeme> lex(std::string_view source);

[[noreturn]] void fail_to_parse(ErrorKind kind, int line, std::string_view problem);

}  // namespace qwick::jinja
