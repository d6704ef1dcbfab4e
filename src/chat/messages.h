#pragma once

#include <span>

#include "chat/tools/toolbox.h"
#include "qwick/types.h"
#include "text/jinja/value.h"

namespace qwick {

// Throws, naming the message, if one has an unknown role, is not UTF-8, or has a picture or a call that makes no
// sense.
void check_messages(std::span<const Message> messages);

bool is_system(const Message& message);

// What has been found out about a template by trying it.
struct TemplateTraits {
  bool shows_late_system = true;  // a system message that is not the first message
  bool needs_question = false;    // it raises unless some user has said something
  bool takes_content_parts = false;
  bool takes_tools = false;
  bool takes_reasoning = false;  // in a field of its own
};

// The messages as a template takes them. A developer's are system messages. If it would not show them all, the leading
// system messages are joined and a later one becomes a user turn: in its place, so the turns before it stay cached.
jinja::Value to_template_messages(std::span<const Message> messages, const TemplateTraits& traits,
                                  const Toolbox* tools);

}  // namespace qwick
