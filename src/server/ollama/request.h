#pragma once

#include <ctime>
#include <string>
#include <vector>

#include "server/request/conversation.h"

namespace qwick::server::ollama {

// A request with neither messages nor tokens only asks for the model to be loaded.
struct Request {
  std::string model_name;
  GenerateOptions options;
  Conversation conversation;
  std::vector<Token> raw_prompt;
  bool stream = true;
};

Request read_chat(Call& call, const Field& body);
Request read_generate(Call& call, const Field& body);
// A served name, which may have ":latest" after it.
std::string read_model_name(Call& call, const Field& body);

std::string timestamp(std::time_t time);

}  // namespace qwick::server::ollama
