#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/strings.h"
#include "cli/assistant.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/failure.h"
#include "cli/picture_tags.h"
#include "cli/reply_printer.h"
#include "cli/text_input.h"
#include "cli/user_message.h"
#include "remote/client.h"

namespace qwick::cli {
namespace {

struct Prompt {
  std::string text;
  std::string place;  // such as "line 3 of prompts.txt: ", to put before an error
};

std::vector<Prompt> prompts_in_file(const std::string& path, bool raw) {
  const std::string text = read_text(path);
  const std::string_view origin = path == "-" ? std::string_view("standard input") : path;
  std::vector<Prompt> prompts;
  int number = 0;
  for (const std::string_view line : split_at(text, '\n')) {
    ++number;
    const std::string_view trimmed = trim_space(line);
    if (trimmed.empty()) continue;
    prompts.push_back({std::string(raw ? line : trimmed), fmt::format("line {} of {}: ", number, origin)});
  }
  if (prompts.empty()) fail(ErrorKind::kInvalidArgument, "{} holds no prompts", origin);
  return prompts;
}

bool names_text_file(const std::string& prompt) {
  std::error_code ignored;
  return to_lower_case(prompt).ends_with(".txt") && std::filesystem::is_regular_file(prompt, ignored);
}

std::string prompt_from_standard_input() {
  if (input_is_terminal()) log_notice("reading the prompt from the terminal; Ctrl-D ends it");
  std::string text = read_text("-");
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::vector<Prompt> gather_prompts(const RunArguments& arguments) {
  if (arguments.prompt_file) return prompts_in_file(*arguments.prompt_file, arguments.raw);
  if (arguments.prompt && names_text_file(*arguments.prompt)) {
    log_notice(fmt::format("{} is a file, so each of its lines is a prompt", *arguments.prompt));
    return prompts_in_file(*arguments.prompt, arguments.raw);
  }
  const std::string text =
      arguments.prompt ? decode_text(*arguments.prompt, "the prompt") : prompt_from_standard_input();
  if (text.empty()) fail(ErrorKind::kInvalidArgument, "the prompt is empty; give PROMPT, -f FILE or standard input");
  return {{.text = text}};
}

std::string to_json_line(const CountedReply& reply) {
  const nlohmann::ordered_json object = {
      {"text", reply.text},
      {"reasoning", reply.reasoning},
      {"prompt_token_ids", reply.prompt_token_ids},
      {"token_ids", reply.token_ids},
      {"finish_reason", reply.finish_reason == FinishReason::kStop ? "stop" : "length"},
      {"timings",
       {{"cached_tokens", reply.timings.cached_tokens},
        {"prefill_seconds", reply.timings.prefill_seconds},
        {"decode_seconds", reply.timings.decode_seconds},
        {"prefill_tokens_per_second", prefill_speed(reply)},
        {"decode_tokens_per_second", decode_speed(reply)},
        {"vision_seconds", reply.timings.vision_seconds},
        {"vision_megapixels_per_second", vision_speed(reply)}}},
      {"drafts", to_json(reply.drafts)}};
  // Plain JSON would let the C1 control characters through to a terminal.
  return object.dump(-1, ' ', /*ensure_ascii=*/standard_output().is_terminal()) + "\n";
}

void answer(Assistant& assistant, const RunArguments& arguments, const std::string& prompt) {
  if (arguments.raw && has_picture_tag(prompt))
    log_notice("a raw prompt takes no pictures, so its <img> tags stay text");
  const auto generate = [&](const GenerateOptions& options) {
    if (arguments.raw) return assistant.complete(prompt, options);
    std::vector<Turn> messages;
    if (arguments.system) messages.push_back(system_message(*arguments.system));
    messages.push_back(user_message(assistant, prompt, options.cancel));
    return assistant.chat(messages, options);
  };
  const CountedReply reply =
      arguments.json ? generate(arguments.generation) : print_reply(arguments.generation, generate);
  if (arguments.json) standard_output().write(to_json_line(reply));
  standard_error().write_dimmed(describe_speed(reply) + "\n");
}

// A server knows its model, so with --url a lone word is the prompt, unless it is a name on the server's list.
RunArguments settled(RunArguments run) {
  std::string& word = run.model.model;
  if (run.server.url.empty()) {
    if (word.empty()) fail(ErrorKind::kInvalidArgument, "MODEL is required; see qwick run --help");
  } else if (!word.empty() && !run.prompt && !run.prompt_file && !remote::Client(run.server, {word}).is_listed()) {
    run.prompt = std::exchange(word, "");
  }
  return run;
}

}  // namespace

int execute(const RunArguments& given) {
  const RunArguments arguments = settled(given);
  const std::vector<Prompt> prompts = gather_prompts(arguments);  // first, so that a typing slip costs no download
  const std::unique_ptr<Assistant> assistant = open_assistant(arguments, /*wants_token_ids=*/arguments.json);
  log_detail(assistant->describe());
  for (const Prompt& prompt : prompts) {
    try {
      answer(*assistant, arguments, prompt.text);
    } catch (const Error& error) {
      throw Error(error.kind(), prompt.place + error.what());
    }
  }
  assistant->finish();
  return kSuccess;
}

}  // namespace qwick::cli
