#include "chat/literal_text.h"

namespace qwick {
namespace {

constexpr std::string_view kHiddenBracket = "<\xEF\xB7\x90";  // with U+FDD0

template <class Test>
std::string hide(std::string_view text, const Test& begins_tag) {
  std::string hidden;
  for (size_t at = 0; at < text.size(); ++at) {
    hidden += text[at] == '<' && begins_tag(text.substr(at)) ? kHiddenBracket : text.substr(at, 1);
  }
  return hidden;
}

}  // namespace

std::string hide_think_tags(std::string_view text) {
  return hide(text, [](std::string_view rest) { return rest.starts_with("<think>") || rest.starts_with("</think>"); });
}

std::string hide_all_tags(std::string_view text) {
  return hide(text, [](std::string_view /*rest*/) { return true; });
}

MarkedText reveal_tags(MarkedText prompt) {
  MarkedText revealed;
  size_t done = 0;
  for (size_t at = 0; (at = prompt.view().find(kHiddenBracket, done)) != std::string_view::npos;) {
    revealed.append(prompt, done, at - done);
    revealed.append("<", Origin::kData);
    done = at + kHiddenBracket.size();
  }
  if (done == 0) return prompt;
  revealed.append(prompt, done);
  return revealed;
}

}  // namespace qwick
