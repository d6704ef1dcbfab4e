#pragma once

#include <string>

#include "server/request/conversation.h"

namespace qwick::server::anthropic {

struct Request {
  std::string model_name;  // any will do, since clients send their own
  GenerateOptions options;
  Conversation conversation;
  bool stream = false;
};

Request read_request(Call& call, const Field& body);

}  // namespace qwick::server::anthropic
