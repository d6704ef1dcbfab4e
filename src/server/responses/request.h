#pragma once

#include <map>
#include <string>

#include "server/request/conversation.h"

namespace qwick::server::responses {

struct Request {
  GenerateOptions options;
  Conversation conversation;
  bool stream = false;
  std::map<std::string, std::string> namespaces;  // by the qualified names of their functions
  JsonText settings = JsonText::object();         // what a response repeats of its request
};

Request read_request(Call& call, const Field& body);

}  // namespace qwick::server::responses
