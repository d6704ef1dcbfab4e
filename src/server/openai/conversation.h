#pragma once

#include <vector>

#include "qwick/model.h"
#include "server/call.h"

namespace qwick::server::openai {

struct Conversation {
  std::vector<Message> messages;
  bool shows_reasoning = true;
};

// Reads all that shapes a chat's prompt: the messages, and into `options` the thinking and the template's variables.
Conversation read_conversation(Call& call, const Field& body, GenerateOptions& options);

}  // namespace qwick::server::openai
