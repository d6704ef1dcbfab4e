#include "chat/messages.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"

namespace qwick {
namespace {

using jinja::Value;

template <class TakeText, class TakePicture>
void for_each_part(const Message& message, const TakeText& take_text, const TakePicture& take_picture) {
  const std::string_view content = message.content;
  size_t done = 0;
  for (const Picture& picture : message.pictures) {
    if (picture.offset > done) take_text(content.substr(done, picture.offset - done));
    take_picture();
    done = picture.offset;
  }
  if (done < content.size()) take_text(content.substr(done));
}

// As transformers has them.
Value to_parts(const Message& message, Origin origin) {
  jinja::Items parts;
  const auto add_text = [&](std::string_view text) {
    parts.push_back(Value::dict(
        {{Value::string("type"), Value::string("text")}, {Value::string("text"), Value::string(text, origin)}}));
  };
  for_each_part(message, add_text,
                [&] { parts.push_back(Value::dict({{Value::string("type"), Value::string("image")}})); });
  return Value::list(std::move(parts));
}

// With what Qwen's own templates write for a picture. Those of exports are often simpler.
Value to_text(const Message& message, Origin origin) {
  MarkedText text;
  for_each_part(
      message, [&](std::string_view part) { text.append(part, origin); },
      [&] { text.append("<|vision_start|><|image_pad|><|vision_end|>"); });
  return Value::string(std::move(text));
}

void check_pictures(const Message& message, size_t index) {
  if (!message.pictures.empty() && message.role != "user" && message.role != "tool") {
    fail(ErrorKind::kInvalidArgument, "messages[{}] has a picture, which only a user or a tool may send", index);
  }
  for (size_t previous = 0; const Picture& picture : message.pictures) {
    if (!picture.pixels) fail(ErrorKind::kInvalidArgument, "messages[{}] has a picture that was never read", index);
    const bool is_in_order = picture.offset >= previous && picture.offset <= message.content.size();
    if (!is_in_order || (message.content[picture.offset] & 0xC0) == 0x80) {
      fail(
          ErrorKind::kInvalidArgument,
          "messages[{}] has a picture at byte {}; pictures must be in order, and between the characters of the content",
          index, picture.offset);
    }
    previous = picture.offset;
  }
}

Value to_value(const Message& message, std::string_view role, bool takes_parts) {
  const Origin origin = role == "tool" ? Origin::kToolResult : Origin::kMessage;
  jinja::Entries fields = {
      {Value::string("role"), Value::string(role)},
      {Value::string("content"),
       takes_parts && !message.pictures.empty() ? to_parts(message, origin) : to_text(message, origin)}};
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
    check_pictures(message, i);
  }
}

bool is_system(const Message& message) { return message.role == "system" || message.role == "developer"; }

Value to_template_messages(std::span<const Message> messages, LateSystem late_system, bool takes_parts) {
  const bool only_first = late_system == LateSystem::kRefusedOrDropped;
  jinja::Items list;
  list.reserve(messages.size());
  auto next = messages.begin();
  if (only_first && next != messages.end() && is_system(*next)) {
    Message joined = *next++;
    while (next != messages.end() && is_system(*next)) joined.content += "\n\n" + (next++)->content;
    list.push_back(to_value(joined, "system", takes_parts));
  }
  const std::string_view system_role = only_first ? "user" : "system";
  for (; next != messages.end(); ++next)
    list.push_back(to_value(*next, is_system(*next) ? system_role : next->role, takes_parts));
  return Value::list(std::move(list));
}

}  // namespace qwick
