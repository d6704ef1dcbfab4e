#pragma once

#include <functional>
#include <span>

#include "chat/chat_template.h"
#include "engine/engine.h"
#include "qwick/model.h"

// What the template knows about a conversation's next prompts, put in the engine's terms.
namespace qwick {

// Tells the request where later prompts are likely to depart from its own: after the system prompt (a new chat), before
// the last question (an edit), after the last picture (another question about it), and before the reply (the next turn,
// or another try).
void plan_reuse(Request& request, const ChatTemplate& chat, std::span<const Message> messages,
                const TemplateOptions& options);

// Returns a function to call with the reply to these messages. That function has the engine prefill the history as the
// next turn will send it.
std::function<void(const Reply&)> plan_read_ahead(Engine& engine, const ChatTemplate& chat,
                                                  std::span<const Message> messages, TemplateOptions options,
                                                  const Request& request, int context);

}  // namespace qwick
