// Lets the Python tests compare us with `tokenizers` and Jinja2. Usage: prompt_probe [tokenizer.json]
//
// Each line of input is a JSON request, and gets a line with {"result": ...} or {"error": "..."}:
//   {"encode": text}
//   {"decode": ids}
//   {"render": template, "variables": {...}}
//   {"chat": template, "messages": [...], "think": true, false or null}

#include <exception>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/os/program.h"
#include "chat/chat_template.h"
#include "formats/hf/tokenizer_json.h"
#include "text/jinja/from_json.h"
#include "text/jinja/template.h"
#include "text/tokenizer.h"

namespace qwick {
namespace {

using Json = nlohmann::ordered_json;

Json render(const Json& request) {
  jinja::Variables variables;
  for (const auto& variable : request.at("variables").items()) {
    variables[variable.key()] = jinja::from_json(variable.value(), Origin::kMessage);
  }
  return jinja::Template(request.at("render").get<std::string>()).render(variables).view();
}

Json chat(const Json& request, const Tokenizer& tokenizer) {
  std::vector<Message> messages;
  for (const Json& message : request.at("messages")) {
    messages.push_back(
        {message.value("role", ""), message.value("content", ""), message.value("reasoning_content", "")});
  }
  const std::string source = request.at("chat");
  const Json& think = request.at("think");
  const ChatTemplate chat({.jinja = source}, tokenizer);
  const TemplateOptions options = {.think = think.is_null() ? std::nullopt : std::optional(think.get<bool>())};
  const Prompt prompt = chat.make_prompt(messages, options);
  return {{"tokens", prompt.tokens},
          {"stable_tokens", chat.count_stable_tokens(messages, options, prompt.tokens)},
          {"read_ahead", chat.start_of_next_turn(std::span(messages).first(messages.size() - 1), options)}};
}

Json answer(const Json& request, const std::optional<Tokenizer>& tokenizer) {
  if (request.contains("render")) return render(request);
  if (request.contains("chat")) return chat(request, tokenizer.value());
  if (request.contains("decode")) return tokenizer.value().decode(request.at("decode").get<std::vector<Token>>());
  return tokenizer.value().encode(request.at("encode").get<std::string>());
}

void serve(const std::optional<Tokenizer>& tokenizer) {
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    Json reply;
    try {
      reply["result"] = answer(Json::parse(line), tokenizer);
    } catch (const Error& error) {
      reply = {{"error", error.what()}};
    }
    std::cout << reply.dump() << '\n';
  }
}

}  // namespace
}  // namespace qwick

int main(int argc, char** argv) {
  qwick::prepare_process();
  try {
    std::optional<qwick::Tokenizer> tokenizer;
    if (argc > 1) tokenizer.emplace(qwick::read_tokenizer_json(argv[1]));
    qwick::serve(tokenizer);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
