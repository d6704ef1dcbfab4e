#pragma once

#include <functional>
#include <span>
#include <vector>

#include "chat/chat_template.h"
#include "engine/engine.h"
#include "qwick/model.h"

// What the template knows about a conversation's next prompts, put in the engine's terms.
namespace qwick {

// Where later prompts are likely to depart from this one: after the system prompt (a new chat), before the last
// question (an edit), and before the reply (the next turn, or another try).
std::vector<int> find_branch_points(const ChatTemplate& chat, std::span<const Message> messages,
                                    const TemplateOptions& options, std::span<const Token> prompt);

// To call with the reply to these messages. It has the engine read the history as the next turn will send it.
std::function<void(const Reply&)> plan_read_ahead(Engine& engine, const ChatTemplate& chat,
                                                  std::span<const Message> messages, TemplateOptions options,
                                                  int context);

}  // namespace qwick
