#include "remote/reply_reader.h"

#include "base/error.h"
#include "base/json/json.h"
#include "base/strings/strings.h"
#include "base/strings/utf8.h"

namespace qwick::remote {
namespace {

// Returns null if the member is missing, or if `object` is not an object.
const Json& member(const Json& object, const char* name) {
  static const Json none;
  const auto found = object.find(name);
  return found == object.end() ? none : *found;
}

template <class T>
T member_or(const Json& object, const char* name, const T& otherwise) {
  const Json& value = member(object, name);
  return value.is_null() ? otherwise : value.get<T>();
}

Delta read_delta(const Json& choice) {
  const Json& message = choice.contains("delta") ? choice["delta"] : member(choice, "message");
  return {.reasoning = member_or(message, "reasoning", member_or<std::string>(message, "reasoning_content", "")),
          .text = member_or(message, "content", member_or<std::string>(choice, "text", ""))};
}

}  // namespace

void ReplyReader::take(std::string_view event) {
  if (event == "[DONE]") {
    has_ended_ = true;
    return;
  }
  try {
    take_chunk(event);
  } catch (const Json::exception& error) {
    fail(ErrorKind::kNetwork, "the server's reply is not as OpenAI's would be: {}", error.what());
  }
}

void ReplyReader::take_chunk(std::string_view event) {
  const Json chunk = parse_json(event, "the server's reply", ErrorKind::kNetwork);
  if (!member(chunk, "error").is_null() || member(chunk, "object") == "error") {
    fail(ErrorKind::kNetwork, "the server failed: {}", words_of_error(event));
  }
  const Json& usage = member(chunk, "usage");
  reply_.prompt_tokens = member_or(usage, "prompt_tokens", reply_.prompt_tokens);
  reply_.reply_tokens = member_or(usage, "completion_tokens", reply_.reply_tokens);
  int& cached = reply_.timings.cached_tokens;
  cached = member_or(member(usage, "prompt_tokens_details"), "cached_tokens",
                     member_or(member(chunk, "timings"), "cache_n", cached));  // llama.cpp's
  std::vector<Token>& prompt = reply_.prompt_token_ids;
  if (prompt.empty()) prompt = member_or(chunk, "prompt_token_ids", prompt);
  if (member(chunk, "choices").empty()) return;

  const Json& choice = chunk["choices"].at(0);
  if (prompt.empty()) prompt = member_or(choice, "prompt_token_ids", prompt);
  const std::vector<Token> tokens = member_or<std::vector<Token>>(choice, "token_ids", {});
  reply_.token_ids.insert(reply_.token_ids.end(), tokens.begin(), tokens.end());
  const std::string finish = member_or<std::string>(choice, "finish_reason", "");
  if (finish == "abort" || finish == "error") fail(ErrorKind::kNetwork, "the server gave up on the reply");
  if (finish == "length") reply_.finish_reason = FinishReason::kLength;
  has_ended_ |= !finish.empty();

  const Delta delta = read_delta(choice);
  if (!delta.empty() || !tokens.empty() || !finish.empty()) note_token();
  reply_.reasoning += delta.reasoning;
  reply_.text += delta.text;
  chunks_ += delta.empty() ? 0 : 1;
  if (on_delta_ && !delta.empty()) on_delta_(delta);
}

void ReplyReader::note_token() {
  Timings& timings = reply_.timings;
  const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  if (timings.prefill_seconds == 0) timings.prefill_seconds = seconds;
  timings.decode_seconds = seconds - timings.prefill_seconds;
}

CountedReply ReplyReader::finish() {
  if (!has_ended_) fail(ErrorKind::kNetwork, "the server's reply broke off, or is not as OpenAI's would be");
  if (reply_.reply_tokens == 0) reply_.reply_tokens = chunks_;  // it sent no usage
  return reply_;
}

CountedReply ReplyReader::cancel() {
  has_ended_ = true;
  reply_.finish_reason = FinishReason::kCancelled;
  return finish();
}

std::string words_of_error(std::string_view body) {
  const Json parsed = [&] {
    try {
      return parse_json(body, "", ErrorKind::kNetwork);
    } catch (const Error&) {
      return Json();  // a proxy's page, which is shown as it is
    }
  }();
  const Json& error = member(parsed, "error");
  for (const Json* words : {&member(error, "message"), &error, &member(parsed, "message"), &member(parsed, "detail")}) {
    if (words->is_string()) return printable_line(words->get_ref<const std::string&>());
  }
  return trim_space(body).empty() ? "no reason was given" : printable_line(trim_space(body));
}

}  // namespace qwick::remote
