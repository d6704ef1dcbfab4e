#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "base/error.h"
#include "base/strings/utf8.h"
#include "text/jinja/strings.h"

namespace qwick::jinja {
namespace {

using Kind = Lexeme::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c); }

// Every line break becomes "\n", and a final one is dropped.
std::string normalize_lines(std::string_view source) {
  std::string text;
  for (size_t i = 0; i < source.size(); ++i) {
    if (source.substr(i, 2) != "\r\n") text += source[i] == '\r' ? '\n' : source[i];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<Lexeme> run() {
    while (!rest_.empty()) {
      size_t open = rest_.find('{');
      while (open != std::string_view::npos && !is_one_of(open + 1, "{%#")) open = rest_.find('{', open + 1);
      take_text(open);
      if (!rest_.empty()) take_markup();
    }
    add(Kind::kEnd, "");
    return std::move(lexemes_);
  }

 private:
  bool is_one_of(size_t offset, std::string_view letters) const {
    return offset < rest_.size() && letters.find(rest_[offset]) != std::string_view::npos;
  }
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    line_ += static_cast<int>(std::count(taken.begin(), taken.end(), '\n'));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  bool accept(std::string_view prefix) { return rest_.starts_with(prefix) && !take(prefix.size()).empty(); }
  void skip_spaces() { take(rest_.size() - strip_spaces(rest_, Ends::kLeft).size()); }
  void add(Kind kind, std::string_view text) { lexemes_.push_back({kind, std::string(text), line_}); }
  [[noreturn]] void error(std::string_view problem) const { fail_to_parse(ErrorKind::kBadModel, line_, problem); }

  // The text before the markup at `open`, without what that markup strips.
  void take_text(size_t open) {
    const bool starts_line = rest_.size() == source_.size() || source_[source_.size() - rest_.size() - 1] == '\n';
    std::string_view text = take(open);
    if (is_one_of(2, "-")) {
      text = strip_spaces(text, Ends::kRight);
    } else if (is_one_of(1, "%#") && !is_one_of(2, "+")) {
      const size_t last_line = text.rfind('\n') + 1;
      const bool is_indent = strip_spaces(text.substr(last_line), Ends::kLeft).empty();
      if (is_indent && (last_line > 0 || starts_line)) text = text.substr(0, last_line);
    }
    if (!text.empty()) add(Kind::kText, text);
  }

  void take_markup() {
    if (is_tag(rest_, "raw")) return take_raw();
    const char opener = rest_[1];
    take(is_one_of(2, "-+") ? 3 : 2);
    if (opener == '#') {
      const size_t end = rest_.find("#}");
      if (end == std::string_view::npos) error("a comment is not closed");
      take(end > 0 && is_one_of(end - 1, "-+") ? end - 1 : end);
      accept_close("#}");
    } else {
      add(opener == '{' ? Kind::kOpenOutput : Kind::kOpenTag, "");
      take_code(opener == '{' ? "}}" : "%}");
    }
  }

  // Whether the text starts with a tag that holds only this word.
  static bool is_tag(std::string_view text, std::string_view word) {
    if (!text.starts_with("{%")) return false;
    text = strip_spaces(text.substr(text.starts_with("{%-") || text.starts_with("{%+") ? 3 : 2), Ends::kLeft);
    if (!text.starts_with(word)) return false;
    text = strip_spaces(text.substr(word.size()), Ends::kLeft);
    return text.starts_with("%}") || text.starts_with("-%}") || text.starts_with("+%}");
  }

  void take_raw() {
    if (take(rest_.find("%}") + 2).ends_with("-%}")) skip_spaces();
    size_t end = rest_.find("{%");
    while (end != std::string_view::npos && !is_tag(rest_.substr(end), "endraw")) end = rest_.find("{%", end + 1);
    if (end == std::string_view::npos) error("'raw' has no 'endraw'");
    take_text(end);
    take(rest_.find("endraw") + std::string_view("endraw").size());
    skip_spaces();
    accept_close("%}");
  }

  bool accept_close(std::string_view closer) {
    const bool has_sign = is_one_of(0, "-+");
    if (!rest_.substr(has_sign ? 1 : 0).starts_with(closer)) return false;
    if (take(closer.size() + (has_sign ? 1 : 0)).starts_with('-')) skip_spaces();
    if (!has_sign && closer != "}}") accept("\n");
    return true;
  }

  void take_code(std::string_view closer) {
    // Inside a mapping, "}}" closes mappings and not the output.
    for (int open_braces = 0;;) {
      skip_spaces();
      if (rest_.empty()) error(fmt::format("expected '{}' before the end", closer));
      if (const int line = line_; open_braces == 0 && accept_close(closer)) {
        return lexemes_.push_back({Kind::kClose, std::string(closer), line});
      }
      if (is_digit(rest_[0])) {
        take_number();
      } else if (is_name_letter(rest_[0])) {
        add(Kind::kName, take(std::find_if_not(rest_.begin(), rest_.end(), is_name_letter) - rest_.begin()));
      } else if (is_one_of(0, "'\"")) {
        take_string();
      } else {
        if (is_one_of(0, "{}")) open_braces += rest_[0] == '{' ? 1 : -1;
        take_symbol();
      }
    }
  }

  void take_symbol() {
    for (const std::string_view pair : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (accept(pair)) return add(Kind::kSymbol, pair);
    }
    if (!is_one_of(0, "+-*/%~[](){}<>=.:|,")) {
      error(fmt::format("unexpected '{}'", rest_.substr(0, read_utf8(rest_).length)));
    }
    add(Kind::kSymbol, take(1));
  }

  void take_number() {
    constexpr std::string_view kDigits = "0123456789";
    const auto skip_digits = [&](size_t at) { return std::min(rest_.find_first_not_of(kDigits, at), rest_.size()); };
    const size_t whole = skip_digits(0);
    size_t end = whole;
    // In "a.0.1" both numbers are indices.
    if (lexemes_.back().kind != Kind::kSymbol || lexemes_.back().text != ".") {
      if (is_one_of(end, ".") && is_one_of(end + 1, kDigits)) end = skip_digits(end + 1);
      const size_t exponent = end + (is_one_of(end + 1, "-+") ? 2 : 1);
      if (is_one_of(end, "eE") && is_one_of(exponent, kDigits)) end = skip_digits(exponent);
    }
    add(end == whole ? Kind::kInteger : Kind::kFloat, take(end));
  }

  void take_string() {
    const std::string_view quote = take(1);
    std::string text;
    while (!accept(quote)) {
      if (rest_.empty()) error("a string is not closed");
      if (accept("\\")) {
        take_escape(text);
      } else {
        text += take(1);
      }
    }
    add(Kind::kString, text);
  }

  void take_escape(std::string& text) {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    if (is_one_of(0, kLetters)) {
      text += kMeanings[kLetters.find(take(1))];
    } else if (is_one_of(0, "xuU")) {
      const std::string_view letter = take(1);
      const size_t count = letter == "x" ? 2 : letter == "u" ? 4 : 8;
      take_code_point(count, 16, text);
    } else if (is_one_of(0, "01234567")) {
      take_code_point(std::min<size_t>(rest_.find_first_not_of("01234567"), 3), 8, text);
    } else if (!accept("\n")) {
      text += '\\';
    }
  }

  void take_code_point(size_t count, int base, std::string& text) {
    const std::string_view digits = take(count);
    std::uint32_t value = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value, base).ptr;
    const bool is_character = value <= 0x10FFFF && (value < 0xD800 || value > 0xDFFF);
    if (static_cast<size_t>(end - digits.data()) != count || !is_character) error("a string has a bad escape");
    append_utf8(text, value);
  }

  std::string_view source_, rest_;
  int line_ = 1;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) {
  if (const size_t bad = find_invalid_utf8(source); bad != std::string_view::npos) {
    fail(ErrorKind::kBadModel, "the chat template is not valid UTF-8 at byte {}", bad);
  }
  return Lexer(normalize_lines(source)).run();
}

void fail_to_parse(ErrorKind kind, int line, std::string_view problem) {
  fail(kind, "cannot read line {} of the chat template: {}", line, problem);
}

}  // namespace qwick::jinja
