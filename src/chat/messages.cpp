#include "chat/messages.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"

namespace qwick {
namespace {

using jinja::Value;

Value to_value(const Message& message, std::string_view role) {
  const Origin origin = role == "tool" ? Origin::kToolResult : Origin::kMessage;
  jinja::Entries fields = {{Value::string("role"), Value::string(role)},
                           {Value::string("content"), Value::string(message.content, origin)}};
  // Left out when empty, since templates then look for a think block in the content.
  if (!message.reasoning.empty()) {
    fields.emplace_back(Value::string("reasoning_content"), Value::string(message.reasoning, origin));
  }
  return Value::dict(std::move(fields));
}

}  // namespace

void check_messages(std::span<const Message> messages) {
  constexpr std::array<std::string_view, 5> kRoles = {"system", "developer", "user", "assistant", "tool"};
  if (messages.empty()) fail(ErrorKind::kInvalidArgument, "messages is empty, and a chat needs at least one message");
  for (size_t i = 0; i < messages.size(); ++i) {
    const Message& message = messages[i];
    // Some templates would drop such a message without a word, and others would print its role as their own text.
    if (std::find(kRoles.begin(), kRoles.end(), message.role) == kRoles.end()) {
      fail(ErrorKind::kInvalidArgument,
           "messages[{}] has the role \"{}\"; use system, developer, user, assistant or tool", i, message.role);
    }
    for (const std::string* text : {&message.content, &message.reasoning}) {
      if (const size_t bad = find_invalid_utf8(*text); bad != std::string_view::npos) {
        fail(ErrorKind::kInvalidArgument, "messages[{}] is not valid UTF-8 at byte {} of its {}", i, bad,
             text == &message.content ? "content" : "reasoning");
      }
    }
  }
}

bool is_system(const Message& message) { return message.role == "system" || message.role == "developer"; }

Value to_template_messages(std::span<const Message> messages, LateSystem late_system) {
  const bool only_first = late_system == LateSystem::kRefusedOrDropped;
  jinja::Items list;
  list.reserve(messages.size());
  auto next = messages.begin();
  if (only_first && next != messages.end() && is_system(*next)) {
    Message joined = *next++;
    while (next != messages.end() && is_system(*next)) joined.content += "\n\n" + (next++)->content;
    list.push_back(to_value(joined, "system"));
  }
  const std::string_view system_role = only_first ? "user" : "system";
  for (; next != messages.end(); ++next) list.push_back(to_value(*next, is_system(*next) ? system_role : next->role));
  return Value::list(std::move(list));
}

}  // namespace qwick
