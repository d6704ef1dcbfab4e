#include "chat/inline_thoughts.h"

#include <algorithm>

#include "chat/think_tags.h"

namespace qwick {
namespace {

constexpr std::string_view kOpen = "<think>", kClose = "</think>";
constexpr size_t kNowhere = std::string_view::npos;

std::string_view without_leading(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

std::optional<std::string_view> after_opening_tag(std::string_view content) {
  content = without_leading(content, kTagPadding);
  if (!content.starts_with(kOpen)) return std::nullopt;
  return content.substr(kOpen.size());
}

bool is_in_code_block(std::string_view text, size_t place) {
  bool is_inside = false;
  for (size_t at = text.find("```"); at < place; at = text.find("```", at + 3)) is_inside = !is_inside;
  return is_inside;
}

// A model writes the tag on a line of its own, or straight after its last word and before a blank line. A sentence
// about the tag does neither.
size_t find_closing_line(std::string_view text) {
  for (size_t at = text.find(kClose); at != kNowhere; at = text.find(kClose, at + 1)) {
    const std::string_view after = text.substr(at + kClose.size());
    const bool begins_line = at == 0 || text[at - 1] == '\n';
    const bool ends_line = after.empty() || after[0] == '\n' || after[0] == '\r';
    if (begins_line ? ends_line : text[at - 1] != ' ' && after.starts_with("\n\n")) return at;
  }
  return kNowhere;
}

}  // namespace

std::optional<InlineThoughts> find_inline_thoughts(std::string_view content) {
  const std::optional<std::string_view> opened = after_opening_tag(content);
  const std::string_view text = opened.value_or(content);
  size_t end = find_closing_line(text);
  // Some clients write the block on one line, but a space after the opening tag makes it a word of a sentence.
  if (opened && end == kNowhere && !text.starts_with(' ')) end = text.find(kClose);
  // An answer may show a whole block, or its end, as an example.
  if (end == kNowhere || (!opened && (text.find(kOpen) < end || is_in_code_block(text, end)))) return std::nullopt;
  // Qwen's templates trim in the same way.
  std::string_view thoughts = without_leading(text.substr(0, end), "\n");
  thoughts = thoughts.substr(0, thoughts.find_last_not_of('\n') + 1);
  return InlineThoughts{thoughts, without_leading(text.substr(end + kClose.size()), "\n")};
}

std::optional<std::string_view> find_unfinished_thoughts(const Message& message) {
  if (message.role != "assistant" || !message.tool_calls.empty()) return std::nullopt;
  if (!message.reasoning.empty()) {
    return message.content.empty() ? std::optional<std::string_view>(message.reasoning) : std::nullopt;
  }
  const std::optional<std::string_view> opened = after_opening_tag(message.content);
  if (!opened || opened->find(kClose) != kNowhere) return std::nullopt;
  return without_leading(*opened, "\n");
}

}  // namespace qwick
