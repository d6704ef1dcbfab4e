#include "text/splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>
#include <string>

#include "base/error.h"

namespace qwick {
namespace {

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// Oniguruma's \s is Unicode's White_Space. PCRE2's also takes U+180E, so spell the class out.
std::string translate(std::string_view pattern) {
  constexpr std::string_view kSpaces = R"(\t-\r\x{85}\p{Z})";
  std::string out;
  bool in_class = false;
  for (size_t at = 0; at < pattern.size();) {
    const std::string_view item = pattern.substr(at, pattern[at] == '\\' ? 2 : 1);
    if (in_class && (item == "[" || item == R"(\S)" || pattern.substr(at, 2) == "&&")) {
      fail(ErrorKind::kUnsupported, "the tokenizer's split pattern has a nested character class: {}", pattern);
    }
    if (item == R"(\s)") {
      out += in_class ? std::string(kSpaces) : fmt::format("[{}]", kSpaces);
    } else if (item == R"(\S)") {
      out += fmt::format("[^{}]", kSpaces);
    } else {
      if (item == "[" || item == "]") in_class = item == "[";
      out += item;
    }
    at += item.size();
  }
  return out;
}

pcre2_code* compile(std::string_view pattern) {
  const std::string translated = translate(pattern);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr);
  if (code == nullptr) {
    fail(ErrorKind::kBadModel, "the tokenizer's split pattern is not valid ({}): {}", describe(error), pattern);
  }
  // Where executable memory is forbidden this fails, and matching falls back on the interpreter.
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  return code;
}

// One thread's state for matching.
class Matcher {
 public:
  explicit Matcher(const pcre2_code* code) : code_(code) {
    if (!data_ || !context_) throw std::bad_alloc();
  }

  // The first match at or after `from`, or an empty view at the end of the text.
  std::string_view find(std::string_view text, size_t from) {
    // The default limit would refuse a long run of spaces, over which the usual patterns go a few times.
    const std::uint64_t limit = 10'000'000 + 16 * std::uint64_t{text.size()};
    pcre2_set_match_limit(context_.get(), static_cast<std::uint32_t>(std::min<std::uint64_t>(limit, UINT32_MAX)));
    int result = match(text, from, 0);
    // A repeated group can fill the JIT's stack. The interpreter keeps its own on the heap.
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = match(text, from, PCRE2_NO_JIT);
    if (result == PCRE2_ERROR_NOMATCH) return text.substr(text.size());

    const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(data_.get());
    if (result < 0 || ends[0] < from || ends[1] <= ends[0]) {
      fail(ErrorKind::kUnsupported, "the tokenizer's split pattern cannot split this text: {}",
           result < 0 ? describe(result) : "a match goes backwards");
    }
    return text.substr(ends[0], ends[1] - ends[0]);
  }

 private:
  int match(std::string_view text, size_t from, std::uint32_t options) {
    // Checking the UTF-8 on every call would make splitting quadratic.
    return pcre2_match(code_, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                       options | PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, data_.get(), context_.get());
  }

  const pcre2_code* code_;
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data_{pcre2_match_data_create(1, nullptr),
                                                                       pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> context_{pcre2_match_context_create(nullptr),
                                                                                pcre2_match_context_free};
};

}  // namespace

Splitter::Splitter(std::string_view pattern) : code_(compile(pattern), pcre2_code_free) {}

std::vector<std::string_view> Splitter::split(std::span<const std::string_view> texts) const {
  Matcher matcher(code_.get());
  std::vector<std::string_view> pieces;
  for (const std::string_view text : texts) {
    for (size_t at = 0; at < text.size();) {
      const std::string_view match = matcher.find(text, at);
      const auto start = static_cast<size_t>(match.data() - text.data());
      if (start > at) pieces.push_back(text.substr(at, start - at));
      if (!match.empty()) pieces.push_back(match);
      at = start + match.size();
    }
  }
  return pieces;
}

}  // namespace qwick
