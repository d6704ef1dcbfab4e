#include "server/openai/conversation.h"

#include <utility>

#include "base/fmt.h"
#include "server/defaults.h"
#include "server/openai/other_fields.h"
#include "server/openai/thinking.h"
#include "server/pictures.h"

namespace qwick::server::openai {
namespace {

constexpr size_t kMaxMessages = 16384;  // a template spends a kilobyte on each, however short

// Clients write the URL itself, or an object that holds it.
void add_picture(const Field& part, const Field& source, const PictureReader& pictures, Message& message) {
  constexpr int kLowDetailPixels = 512 * 512;  // as at OpenAI
  if (message.role != "user" && message.role != "tool")
    part.refuse("is a picture, which only a user or a tool may send");
  part.allow("uuid");  // vLLM's key for its cache; ours is the pixels
  const Field detail = source.required().is_string() ? part["detail"] : source["detail"];
  const std::string& url = source.is_string() ? source.string() : source["url"].string();
  Picture picture = pictures.read(part, url, detail && detail.string() == "low" ? kLowDetailPixels : kMaxPixels);
  picture.offset = message.content.size();
  message.pictures.push_back(std::move(picture));
}

// Returns its text, unless it holds thoughts or a picture.
std::optional<std::string> read_part(const Field& part, const PictureReader& pictures, Message& message) {
  if (part.is_string()) return part.string();
  part.allow("cache_control");  // everything is cached
  const std::string& type = part.required()["type"].string();
  if (type == "text" || type == "input_text" || type == "output_text") return part["text"].string();
  if (type == "refusal") return part["refusal"].string();
  if (type == "image_url" || type == "input_image" || type == "image") {
    add_picture(part, part[type == "image" ? "image" : "image_url"], pictures, message);
    return std::nullopt;
  }
  if (type != "thinking" || message.role != "assistant") {
    part.refuse_as_unsupported("is of the type \"" + safe_name(type) + "\", and only text and image_url are supported");
  }
  message.reasoning += part["thinking"].string();
  return std::nullopt;
}

// A template that reads parts puts nothing between them. For the others, vLLM puts a newline.
void read_parts(const Field& parts, const ModelInfo& model, const PictureReader& pictures, Message& message) {
  const char* separator = "";
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::optional<std::string> text = read_part(parts.item(i), pictures, message);
    if (text) message.content.append(std::exchange(separator, model.takes_content_parts ? "" : "\n")).append(*text);
  }
}

Message read_message(const Field& field, const ModelInfo& model, const PictureReader& pictures) {
  const Field role = field.required()["role"];
  Message message = {.role = role.string()};
  const bool is_assistant = message.role == "assistant";
  if (!is_assistant && message.role != "user" && message.role != "system" && message.role != "developer" &&
      message.role != "tool") {
    role.refuse("must be system, developer, user, assistant or tool");
  }
  for (const std::string_view name : {"tool_calls", "function_call", "audio", "images", "prefix", "partial"}) {
    require_absent(field[name]);
  }
  // Qwen's templates have no place for these.
  for (const std::string_view name : {"name", "tool_call_id", "annotations", "cache_control"}) field.allow(name);

  const Field content = field["content"];
  const Field refusal = field["refusal"];
  if (content.is_array()) {
    read_parts(content, model, pictures, message);
  } else if (content.is_string()) {
    message.content = content.string();
  } else if (content || !is_assistant) {
    content.required().refuse("must be a string or a list of parts");
  } else if (refusal) {
    message.content = refusal.string();
  }
  for (const std::string_view name : {"reasoning_content", "reasoning"}) {
    const Field reasoning = field[name];
    if (reasoning && !reasoning.string().empty()) message.reasoning = reasoning.string();
  }
  return message;
}

PromptEnd read_prompt_end(const Field& body) {
  const Field continues = body["continue_final_message"], opens_turn = body["add_generation_prompt"];
  if (!continues.boolean_or(false))
    return opens_turn.boolean_or(true) ? PromptEnd::kNewTurn : PromptEnd::kAfterLastMessage;
  if (opens_turn.boolean_or(false)) continues.refuse("contradicts add_generation_prompt");
  return PromptEnd::kInLastMessage;
}

void apply_thinking(Call& call, const Thinking& thinking, GenerateOptions& options) {
  const ModelInfo& model = call.model().info();
  if (thinking.enabled == false && model.always_thinks) {
    throw Refusal(400, "unsupported_value",
                  thinking.switch_field +
                      " switches thinking off, and this model cannot comply: it always thinks. A "
                      "thinking_token_budget of 0 cuts its thoughts short",
                  thinking.switch_field);
  }
  if (thinking.enabled == true && !model.can_think) call.warn("thinking was asked for, and this model cannot think");
  if (thinking.enabled) options.think = thinking.enabled;
  if (thinking.budget) options.thinking_budget = thinking.budget;
  if (!thinking.is_shown) options.inline_thinking = false;
}

}  // namespace

Conversation read_conversation(Call& call, const Field& body, GenerateOptions& options) {
  Conversation conversation;
  const Field messages = body["messages"];
  if (messages.size() == 0 || messages.size() > kMaxMessages) {
    messages.refuse(fmt::format("must have from 1 to {} messages", kMaxMessages));
  }
  const PictureReader pictures(call);
  for (size_t i = 0; i < messages.size(); ++i) {
    conversation.messages.push_back(read_message(messages.item(i), call.model().info(), pictures));
  }
  add_system_message(call.service().options, conversation.messages);
  options.prompt_end = read_prompt_end(body);

  const Thinking thinking = read_thinking(body);
  apply_thinking(call, thinking, options);
  conversation.shows_reasoning = thinking.is_shown;

  if (const Field variables = body["chat_template_kwargs"]) {
    // These would give the template features that the rest of the request cannot have.
    require_absent(variables["tools"]);
    require_absent(variables["continue_final_message"]);
    options.template_arguments = with_default_arguments(call.service().options, variables.json());
    variables.allow_all();
  }
  return conversation;
}

}  // namespace qwick::server::openai
