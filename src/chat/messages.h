#pragma once

#include <span>

#include "qwick/types.h"
#include "text/jinja/value.h"

namespace qwick {

// Throws, naming the message, if one has an unknown role, is not UTF-8 or has a picture out of place.
void check_messages(std::span<const Message> messages);

bool is_system(const Message& message);

// What a template does with a system message that is not the first message.
enum class LateSystem { kShown, kRefusedOrDropped };

// The messages as a template takes them. A developer's are system messages. If it would not show them all, the leading
// system messages are joined and a later one becomes a user turn: in its place, so the turns before it stay cached.
jinja::Value to_template_messages(std::span<const Message> messages, LateSystem late_system, bool takes_parts);

}  // namespace qwick
