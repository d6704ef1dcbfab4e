#include <algorithm>
#include <iostream>

#include "base/error.h"
#include "base/os/signals.h"
#include "base/os/terminal.h"
#include "base/strings/strings.h"
#include "cli/commands.h"
#include "cli/conversation/assistant.h"
#include "cli/conversation/user_message.h"
#include "cli/failure.h"
#include "cli/terminal/console.h"
#include "cli/terminal/line_editor.h"
#include "cli/terminal/reply_printer.h"
#include "cli/terminal/text_input.h"

namespace qwick::cli {
namespace {

constexpr std::string_view kHelp =
    "/reset           Forget the conversation\n"
    "/think [on|off]  Switch thinking\n"
    "/stats           Show the last reply's speed and the context in use\n"
    "/exit            Leave, as Ctrl-D does\n"
    "<img>FILE</img>  Show a picture, in a message; a URL works too\n"
    "Ctrl-C stops a reply. Pasted lines make one message.\n";

// A lone word after a slash is taken for a mistyped command. "/tmp is full" and Qwen3's own "/no_think" are messages.
bool is_command(std::string_view word, std::string_view line) {
  if (word == "/think" || word == "/reset" || word == "/stats" || word == "/help" || word == "/exit") return true;
  return word == line && word.size() > 1 && word[0] == '/' &&
         std::ranges::all_of(word.substr(1), [](char c) { return c >= 'a' && c <= 'z'; });
}

class Conversation {
 public:
  // What is not an answer goes to `remarks`.
  Conversation(Assistant& assistant, const ChatArguments& arguments, const Console& remarks)
      : assistant_(assistant), options_(arguments.generation), remarks_(remarks) {
    if (arguments.system) opening_.push_back(system_message(*arguments.system));
    messages_ = opening_;
    options_.cancel = &InterruptCatcher::flag();
    options_.read_ahead = true;
  }

  bool is_over() const { return is_over_; }

  // Returns an exit code. A failure is reported, and leaves the conversation as it was.
  int take(std::string_view input, const TextSource& source = {"the message"}) {
    try {
      const std::string text = decode_text(input, source);
      const std::string_view line = trim_space(text);
      const std::string_view word = line.substr(0, line.find_first_of(" \t"));
      if (is_command(word, line)) {
        obey(word, trim_space(line.substr(word.size())));
      } else if (!line.empty()) {
        answer(text);
      }
      return kSuccess;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kContextOverflow) return report_failure(error);
      return report_failure(Error(error.kind(), fmt::format("{}; /reset forgets the conversation", error.what())));
    }
  }

 private:
  void obey(std::string_view command, std::string_view argument) {
    if (command == "/think") return switch_thinking(argument);
    const auto is = [&](std::string_view name) { return command == name && argument.empty(); };
    if (is("/help")) {
      remarks_.write(kHelp);
    } else if (is("/reset")) {
      messages_ = opening_;
      last_reply_.reset();
      remarks_.write_dimmed("The conversation is forgotten.\n");
    } else if (is("/stats")) {
      if (last_reply_) remarks_.write(describe_speed(*last_reply_) + "\n");
      const int context = assistant_.context();
      remarks_.write(
          fmt::format("context: {}{} tokens\n", tokens_in_use(), context > 0 ? fmt::format(" of {}", context) : ""));
    } else if (is("/exit")) {
      is_over_ = true;
    } else {
      fail(ErrorKind::kInvalidArgument, "\"{}{}{}\" is not a command; /help lists them", command,
           argument.empty() ? "" : " ", argument);
    }
  }

  void switch_thinking(std::string_view setting) {
    if (!setting.empty() && setting != "on" && setting != "off") {
      fail(ErrorKind::kInvalidArgument, "/think takes on, off or nothing");
    }
    const bool think = setting.empty() ? !options_.think.value_or(thinks_unasked()) : setting == "on";
    if (think && !assistant_.can_think()) fail(ErrorKind::kUnsupported, "this model has no thinking mode");
    options_.think = think;
    remarks_.write_dimmed(think ? "Thinking is on.\n" : "Thinking is off.\n");
  }

  void answer(const std::string& text) {
    std::vector<Turn> messages = messages_;
    InterruptCatcher::flag() = false;
    messages.push_back(user_message(assistant_, text, options_.cancel));
    CountedReply reply =
        print_reply(options_, [&](const GenerateOptions& options) { return assistant_.chat(messages, options); });
    if (reply.finish_reason == FinishReason::kCancelled) {
      remarks_.write_dimmed("Stopped.\n");
      if (reply.text.empty()) return;  // the question is withdrawn
    }
    messages.push_back({{.role = "assistant", .content = reply.text, .reasoning = reply.reasoning}});
    messages_ = std::move(messages);
    last_reply_ = std::move(reply);
  }

  bool thinks_unasked() const {
    return assistant_.thinks_by_default() || (last_reply_ && !last_reply_->reasoning.empty());
  }

  int tokens_in_use() const { return last_reply_ ? last_reply_->prompt_tokens + last_reply_->reply_tokens : 0; }

  Assistant& assistant_;
  GenerateOptions options_;
  const Console& remarks_;
  std::vector<Turn> opening_;
  std::vector<Turn> messages_;
  std::optional<CountedReply> last_reply_;
  bool is_over_ = false;
};

int chat_at_terminal(Assistant& assistant, const ChatArguments& arguments) {
  const InterruptCatcher catcher;
  LineEditor editor;
  const Console& console = LineEditor::console();
  Conversation conversation(assistant, arguments, console);
  console.write_dimmed("Type a message, or /help. Ctrl-D leaves.\n");
  while (!conversation.is_over()) {
    console.write("\n");
    InterruptCatcher::flag() = false;
    const std::optional<std::string> line = editor.read();
    if (!line) break;
    if (InterruptCatcher::flag()) {
      console.write_dimmed("Ctrl-D or /exit leaves.\n");
    } else {
      conversation.take(*line);
    }
  }
  return kSuccess;
}

// Reads no further than the turn in hand, so that another program can hold a conversation through two pipes.
int chat_through_pipe(Assistant& assistant, const ChatArguments& arguments) {
  Conversation conversation(assistant, arguments, standard_error());
  int first_failure = kSuccess;
  const auto take_lines = [&](std::string_view text, char separator) {
    for (const std::string_view line : split_at(text, separator)) {
      const int code = conversation.is_over()
                           ? kSuccess
                           : conversation.take(line, {.origin = "the message", .remedy = kEncodingRemedy});
      if (first_failure == kSuccess) first_failure = code;
    }
  };
  // No UTF-8 text begins with 0xFE or 0xFF. Input in another encoding comes from a file, and must be decoded whole
  // before its lines can be found.
  if (arguments.encoding != kUtf8 || std::cin.peek() >= 0xFE) take_lines(read_text("-", arguments.encoding), '\n');
  for (std::string line; !conversation.is_over() && std::getline(std::cin, line);) take_lines(line, '\r');
  return first_failure;
}

}  // namespace

int execute(const ChatArguments& arguments) {
  const std::unique_ptr<Assistant> assistant = open_assistant(arguments);
  standard_error().write(assistant->describe() + "\n");
  return is_terminal(kStandardInput) ? chat_at_terminal(*assistant, arguments)
                                     : chat_through_pipe(*assistant, arguments);
}

}  // namespace qwick::cli
