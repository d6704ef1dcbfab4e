#include "server/openai/conversation.h"

#include <utility>

#include "server/openai/tools.h"

namespace qwick::server::openai {
namespace {

// Clients write the URL itself, or an object that holds it.
void add_picture(const Field& part, const Field& source, PictureReader& pictures, Message& message) {
  part.allow("uuid");  // vLLM keys its cache on this, but we key ours on the pixels.
  const Field detail = source.required().is_string() ? part["detail"] : source["detail"];
  pictures.add_from_url(message, part, source.is_string() ? source.string() : source["url"].string(),
                        detail.string_or(""));
}

// Returns a text part's text. A part that holds thoughts or a picture is added to the message instead.
std::optional<std::string> read_part(const Field& part, PictureReader& pictures, Message& message) {
  if (part.is_string()) return part.string();
  part.allow({"cache_control", "annotations", "logprobs", "parsed"});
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

void read_calls(const Field& field, Message& message) {
  const auto add = [&](const Field& id, const Field& function) {
    if (message.role != "assistant") function.refuse("is a call, which only an assistant may make");
    function.allow("parsed_arguments");  // the SDK's own
    message.tool_calls.push_back(read_call(id, function["name"], function["arguments"]));
  };
  if (const Field calls = field["tool_calls"]; !calls.is_off()) {
    for (const Field& call : calls.items()) {
      call.required().allow({"type", "index"});
      add(call["id"], call["function"] ? call["function"] : call);
    }
  }
  if (const Field older = field["function_call"]; !older.is_off()) add(older["id"], older);
}

Message read_message(Call& call, const Field& field, PictureReader& pictures) {
  const Field role = field.required()["role"];
  Message message = {.role = role.string() == "function" ? "tool" : role.string()};
  const bool is_assistant = message.role == "assistant";
  if (!is_assistant && message.role != "user" && message.role != "system" && message.role != "developer" &&
      message.role != "tool") {
    role.refuse("must be system, developer, user, assistant or tool");
  }
  for (const std::string_view name : {"audio", "images", "prefix", "partial"}) field[name].require_off();
  // Qwen's templates have no place for these.
  field.allow({"name", "annotations", "cache_control", "parsed"});
  read_calls(field, message);
  if (const Field id = field["tool_call_id"]) message.tool_call_id = id.is_string() ? id.string() : id.json();

  const Field content = field["content"];
  const Field refusal = field["refusal"];
  if (content || (!is_assistant && message.role != "tool")) {
    read_content(call, content, pictures, message);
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

}  // namespace

// A template that reads parts puts nothing between them. For the others, vLLM puts a newline.
void read_content(Call& call, const Field& content, PictureReader& pictures, Message& message) {
  if (message.role == "tool" && is_raw_result(content)) {
    message.content = content ? content.json() : "";
  } else if (content.is_string()) {
    message.content += content.string();
  } else if (!content.is_array()) {
    content.required().refuse("must be a string or a list of parts");
  } else {
    const char* separator = "";
    for (const Field& part : content.items()) {
      const std::optional<std::string> text = read_part(part, pictures, message);
      if (!text) continue;
      message.content.append(std::exchange(separator, call.model().info().takes_content_parts ? "" : "\n"))
          .append(*text);
    }
  }
}

Conversation read_conversation(Call& call, const Field& body, GenerateOptions& options) {
  Conversation conversation;
  const Field max_pixels = body["mm_processor_kwargs"]["max_pixels"];
  PictureReader pictures(call, max_pixels ? max_pixels.count(1) : kMaxPixels);
  for (const Field& item : message_items(body["messages"]))
    conversation.messages.push_back(read_message(call, item, pictures));
  options.prompt_end = read_prompt_end(body);
  read_tools(call, body, options);
  complete_conversation(call, body, conversation, options);
  return conversation;
}

}  // namespace qwick::server::openai
