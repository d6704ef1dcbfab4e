#pragma once

#include <string>

#include "server/request/conversation.h"

namespace qwick::server::anthropic {

struct Request {
  std::string model_name;  // Any name is accepted, since clients send Anthropic's.
  GenerateOptions options;
  Conversation conversation;
  bool stream = false;
};

Request read_request(Call& call, const Field& body);

}  // namespace qwick::server::anthropic
