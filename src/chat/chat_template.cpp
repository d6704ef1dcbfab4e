#include "chat/chat_template.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "chat/think_tags.h"
#include "text/jinja/template.h"

namespace qwick {
namespace {

using jinja::Value;

void check_messages(std::span<const Message> messages) {
  constexpr std::array<std::string_view, 4> kRoles = {"system", "user", "assistant", "tool"};
  if (messages.empty()) fail(ErrorKind::kInvalidArgument, "a chat needs at least one message");
  for (size_t i = 0; i < messages.size(); ++i) {
    const Message& message = messages[i];
    // Some templates would drop such a message without a word, and others would print its role as their own text.
    if (std::find(kRoles.begin(), kRoles.end(), message.role) == kRoles.end()) {
      fail(ErrorKind::kInvalidArgument, "messages[{}] has the role \"{}\"; use system, user, assistant or tool", i,
           message.role);
    }
    for (const std::string* text : {&message.content, &message.reasoning}) {
      if (const size_t bad = find_invalid_utf8(*text); bad != std::string_view::npos) {
        fail(ErrorKind::kInvalidArgument, "messages[{}] is not valid UTF-8 at byte {} of its {}", i, bad,
             text == &message.content ? "content" : "reasoning");
      }
    }
  }
}

Value to_value(const Message& message) {
  const Origin origin = message.role == "tool" ? Origin::kToolResult : Origin::kMessage;
  jinja::Entries fields = {{Value::string("role"), Value::string(message.role)},
                           {Value::string("content"), Value::string(message.content, origin)}};
  // Left out when empty, since templates then look for a think block in the content.
  if (!message.reasoning.empty()) {
    fields.emplace_back(Value::string("reasoning_content"), Value::string(message.reasoning, origin));
  }
  return Value::dict(std::move(fields));
}

bool ends_in_open_thoughts(const Tokenizer& tokenizer, std::span<const Token> tokens) {
  const std::optional<ThinkTags> tags = find_think_tags(tokenizer);
  const auto last = std::find_if(tokens.rbegin(), tokens.rend(), [&](Token token) {
    return tokenizer.bytes(token, SpecialTokens::kShow).find_first_not_of(kTagPadding) != std::string_view::npos;
  });
  return tags && last != tokens.rend() && *last == tags->open;
}

}  // namespace

ChatTemplate::ChatTemplate(const Source& source, const Tokenizer& tokenizer)
    : tokenizer_(&tokenizer), bos_token_(source.bos_token), eos_token_(source.eos_token) {
  try {
    if (source.jinja.empty()) fail(ErrorKind::kUnsupported, "this model has no chat template");
    template_ = std::make_unique<const jinja::Template>(source.jinja);
  } catch (const Error& error) {
    why_no_template_.emplace(error.kind(), fmt::format("{}; give it a raw prompt instead", error.what()));
    return;
  }
  probe_thinking();
}

ChatTemplate::ChatTemplate(ChatTemplate&&) noexcept = default;
ChatTemplate& ChatTemplate::operator=(ChatTemplate&&) noexcept = default;
ChatTemplate::~ChatTemplate() = default;

Prompt ChatTemplate::make_prompt(std::span<const Message> messages, std::optional<bool> think) const {
  if (why_no_template_) throw Error(*why_no_template_);
  check_messages(messages);
  Prompt prompt;
  prompt.tokens = tokenizer_->encode(render(messages, think));
  prompt.stable_tokens = count_stable_tokens(messages, think, prompt.tokens);
  prompt.starts_in_thoughts = ends_in_open_thoughts(*tokenizer_, prompt.tokens);
  return prompt;
}

MarkedText ChatTemplate::render(std::span<const Message> messages, std::optional<bool> think) const {
  jinja::Items list;
  list.reserve(messages.size());
  for (const Message& message : messages) list.push_back(to_value(message));

  // The variables that transformers passes, and leaves undefined.
  jinja::Variables variables = {{"messages", Value::list(std::move(list))},
                                {"tools", Value::none()},
                                {"documents", Value::none()},
                                {"add_generation_prompt", Value::boolean(true)}};
  if (!bos_token_.empty()) variables["bos_token"] = Value::string(bos_token_);
  if (!eos_token_.empty()) variables["eos_token"] = Value::string(eos_token_);
  if (think) variables["enable_thinking"] = Value::boolean(*think);
  return template_->render(variables);
}

int ChatTemplate::count_stable_tokens(std::span<const Message> messages, std::optional<bool> think,
                                      std::span<const Token> tokens) const {
  std::vector<Message> next_turn(messages.begin(), messages.end());
  next_turn.push_back({.role = "assistant"});
  next_turn.push_back({.role = "user", .content = "B"});
  // A reply's start can merge with the prompt's last token: a letter with a space, a newline with a newline.
  for (const char* reply : {"A", "\n\nA"}) {
    next_turn[messages.size()].content = reply;
    try {
      const std::vector<Token> next = tokenizer_->encode(render(next_turn, think));
      const auto differs = std::mismatch(tokens.begin(), tokens.end(), next.begin(), next.end()).first;
      tokens = tokens.first(static_cast<size_t>(differs - tokens.begin()));
    } catch (const Error&) {
      return 0;  // the template allows this turn but no other after it
    }
  }
  return static_cast<int>(tokens.size());
}

void ChatTemplate::probe_thinking() {
  const std::array<Message, 1> greeting = {{{.role = "user", .content = "A"}}};
  try {
    const MarkedText by_default = render(greeting, std::nullopt);
    const MarkedText on = render(greeting, true);
    const bool has_switch = on.view() != render(greeting, false).view();
    can_think_ = has_switch || ends_in_open_thoughts(*tokenizer_, tokenizer_->encode(on));
    thinks_by_default_ = can_think_ && by_default.view() == on.view();
  } catch (const Error&) {
    // A template that refuses a lone greeting may still take real chats, and make_prompt reports it if not.
    can_think_ = thinks_by_default_ = false;
  }
}

}  // namespace qwick
