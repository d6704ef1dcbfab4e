#include <algorithm>
#include <filesystem>
#include <future>
#include <utility>

#include "base/error.h"
#include "base/json/json.h"
#include "base/log.h"
#include "base/os/terminal.h"
#include "base/strings/strings.h"
#include "cli/commands.h"
#include "cli/conversation/assistant.h"
#include "cli/conversation/picture_tags.h"
#include "cli/conversation/user_message.h"
#include "cli/failure.h"
#include "cli/terminal/console.h"
#include "cli/terminal/reply_printer.h"
#include "cli/terminal/text_input.h"
#include "remote/client.h"

namespace qwick::cli {
namespace {

struct Prompt {
  std::string text;
  std::string place;  // such as "line 3 of prompts.txt: ", to put before an error
};

std::vector<Prompt> prompts_in_file(const std::string& path, const RunArguments& arguments) {
  const std::string text = read_text(path, arguments.encoding);
  const std::string_view origin = path == "-" ? std::string_view("standard input") : path;
  std::vector<Prompt> prompts;
  int number = 0;
  for (const std::string_view line : split_at(text, '\n')) {
    ++number;
    const std::string_view trimmed = trim_space(line);
    if (trimmed.empty()) continue;
    prompts.push_back({std::string(arguments.raw ? line : trimmed), fmt::format("line {} of {}: ", number, origin)});
  }
  if (prompts.empty()) fail(ErrorKind::kInvalidArgument, "{} holds no prompts", origin);
  return prompts;
}

// A lone word that ends in .txt is far more often a mistyped file name than a question.
bool names_text_file(const std::string& prompt) {
  if (!to_lower_case(prompt).ends_with(".txt")) return false;
  if (std::error_code ignored; std::filesystem::is_regular_file(to_path(prompt), ignored)) return true;
  if (std::ranges::all_of(prompt, [](char c) { return c > ' ' && c <= '~'; })) {
    fail(ErrorKind::kNotFound, "there is no file {}; if that word is the prompt itself, pipe it in", prompt);
  }
  log_notice("the prompt ends in .txt, but no file has that name, so it is taken as text");
  return false;
}

std::string read_standard_input(const RunArguments& arguments) {
  if (is_terminal(kStandardInput)) log_notice("reading the prompt from the terminal; Ctrl-D ends it");
  std::future<std::string> text = std::async(std::launch::async, [&] { return read_text("-", arguments.encoding); });
  if (!is_terminal(kStandardInput) && text.wait_for(std::chrono::seconds(1)) != std::future_status::ready) {
    log_notice(fmt::format("waiting for standard input to end; <{} runs without it", name_of_null_device()));
  }
  return text.get();
}

struct Input {
  std::string document;  // from a pipe or a file; each prompt follows it
  std::vector<Prompt> prompts;
};

Input gather_input(const RunArguments& arguments) {
  std::optional<std::string> file = arguments.prompt_file;
  if (arguments.prompt && names_text_file(*arguments.prompt)) {
    log_notice(fmt::format("{} is a file, so each of its lines is a prompt", *arguments.prompt));
    file = arguments.prompt;
  }
  Input input;
  if (file) {
    input.prompts = prompts_in_file(*file, arguments);
  } else {
    std::string text =
        arguments.prompt ? decode_text(*arguments.prompt, {"the prompt"}) : read_standard_input(arguments);
    if (!arguments.prompt && text.ends_with('\n')) text.pop_back();
    if (text.empty()) fail(ErrorKind::kInvalidArgument, "the prompt is empty; give PROMPT, -f FILE or standard input");
    input.prompts = {{.text = text}};
  }
  const bool has_read_it = file ? *file == "-" || leads_to_standard_input(to_path(*file)) : !arguments.prompt;
  if (has_read_it || !is_pipe_or_file(kStandardInput)) return input;
  input.document = read_standard_input(arguments);
  if (arguments.raw) return input;
  input.document.resize(input.document.find_last_not_of(" \t\n") + 1);
  if (!input.document.empty()) input.document += "\n\n";
  return input;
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

void answer(Assistant& assistant, const RunArguments& arguments, const std::string& document,
            const std::string& prompt) {
  if (arguments.raw && has_picture_tag(prompt))
    log_notice("a raw prompt takes no pictures, so its <img> tags stay text");
  const auto generate = [&](const GenerateOptions& options) {
    if (arguments.raw) return assistant.complete(document + prompt, options);
    std::vector<Turn> messages;
    if (arguments.system) messages.push_back(system_message(*arguments.system));
    messages.push_back(after_document(document, user_message(assistant, prompt, options.cancel)));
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
  const Input input = gather_input(arguments);  // This is first, so that a typo costs no download.
  const std::unique_ptr<Assistant> assistant = open_assistant(arguments, /*wants_token_ids=*/arguments.json);
  log_detail(assistant->describe());
  for (const Prompt& prompt : input.prompts) {
    try {
      answer(*assistant, arguments, input.document, prompt.text);
    } catch (const Error& error) {
      throw Error(error.kind(), prompt.place + error.what());
    }
  }
  return kSuccess;
}

}  // namespace qwick::cli
