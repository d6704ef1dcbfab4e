#include "text/detokenizer.h"

#include <string_view>

#include "base/strings/utf8.h"

namespace qwick {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

}  // namespace

std::string Detokenizer::push(Token token) {
  unfinished_ += tokenizer_->bytes(token, special_);
  std::string text;
  std::string_view rest = unfinished_;
  while (!rest.empty()) {
    const Utf8Step step = read_utf8(rest);
    if (step.status == Utf8Step::kCutShort) break;
    text += step.status == Utf8Step::kValid ? rest.substr(0, step.length) : kReplacement;
    rest.remove_prefix(step.length);
  }
  unfinished_.erase(0, unfinished_.size() - rest.size());
  return text;
}

std::string Detokenizer::finish() {
  if (unfinished_.empty()) return {};
  unfinished_.clear();
  return std::string(kReplacement);
}

}  // namespace qwick
