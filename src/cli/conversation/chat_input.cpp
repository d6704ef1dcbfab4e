#include "cli/conversation/chat_input.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/line_input.h"
#include "base/os/signals.h"
#include "base/strings/strings.h"
#include "cli/conversation/picture_tags.h"
#include "cli/conversation/saved_chat.h"
#include "cli/conversation/typed_command.h"
#include "cli/conversation/user_message.h"
#include "cli/failure.h"
#include "cli/options/reply_settings.h"
#include "cli/terminal/reply_printer.h"
#include "messages/attachment.h"

namespace qwick::cli {
namespace {

constexpr std::string_view kHelpWithMessages =
    "<img>FILE</img>     Show a picture, in a message; a URL works too\n"
    "\"\"\"                 Begin and end a message of several lines, as pasting does. {}\n"
    "Ctrl-C stops a reply.\n";

template <class Work>
int reporting_failure(const Work& work) {
  InterruptCatcher::flag() = false;
  try {
    work();
    return kSuccess;
  } catch (const Error& error) {
    return report_failure(error);
  }
}

// This also takes Ollama's names, and underscores for hyphens.
const ReplySetting& find_setting(std::string_view typed) {
  std::string name = to_lower_case(typed);
  std::ranges::replace(name, '_', '-');
  if (name == "num-predict") name = "max-tokens";
  if (name == "repeat-penalty") name = "repetition-penalty";
  const std::span<const ReplySetting> settings = reply_settings();
  const auto found = std::ranges::find(settings, name, &ReplySetting::name);
  if (found == settings.end()) fail(ErrorKind::kInvalidArgument, "there is no setting \"{}\"; /set lists them", typed);
  return *found;
}

}  // namespace

struct ChatInput::Command {
  std::string_view name;
  std::string_view argument;  // empty if it takes none; in brackets if it may be left out
  void (ChatInput::*run)(std::string_view);
  std::string_view help;  // empty for a second name
};

std::span<const ChatInput::Command> ChatInput::commands() {
  static constexpr Command kCommands[] = {
      {"attach", "FILE", &ChatInput::attach, "Put a text file before the next message"},
      {"retry", "", &ChatInput::retry, "Answer the last message again"},
      {"system", "[TEXT|off]", &ChatInput::set_system, "Show or change the system message"},
      {"set", "[NAME VALUE]", &ChatInput::set, "Show or change the sampling, as in /set temperature 0.7"},
      {"think", "[on|off]", &ChatInput::switch_thinking, "Switch thinking"},
      {"save", "FILE", &ChatInput::save, "Write the conversation to a file"},
      {"load", "FILE", &ChatInput::load, "Go on from a saved conversation, in place of this one"},
      {"reset", "", &ChatInput::reset, "Forget the conversation"},
      {"stats", "", &ChatInput::show_statistics, "Show the last reply's speed and the context in use"},
      {"bye", "", &ChatInput::leave, "Leave, as /exit and Ctrl-D do"},
      {"exit", "", &ChatInput::leave},
      {"clear", "", &ChatInput::reset},
      {"help", "", &ChatInput::help},
      {"?", "", &ChatInput::help}};
  return kCommands;
}

ChatInput::ChatInput(Assistant& assistant, const ChatArguments& arguments, const Console& remarks)
    : assistant_(assistant),
      remarks_(remarks),
      encoding_(arguments.encoding),
      chat_(assistant, arguments.generation, remarks) {
  if (arguments.system) chat_.set_system(system_message(*arguments.system));
  chat_.options().cancel = &InterruptCatcher::flag();
  chat_.options().read_ahead = true;
}

int ChatInput::take(std::string_view input, const TextSource& source) {
  return reporting_failure([&] {
    const std::string text = decode_text(input, source);
    const std::optional<TypedCommand> command = find_command(text);
    command ? obey(command->name, command->argument) : say(text);
  });
}

int ChatInput::take_as_message(std::string_view input) {
  return reporting_failure([&] { say(decode_text(input, {"the message"})); });
}

void ChatInput::say(const std::string& text) {
  if (trim_space(text).empty()) return;
  try {
    if (chat_.ask(after_document(attachments_, user_message(assistant_, text, chat_.options().cancel))))
      attachments_.clear();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kContextOverflow || attachments_.empty()) throw;
    attachments_.clear();
    fail(error.kind(), "{}. The files are no longer attached", error.what());
  }
}

void ChatInput::obey(std::string_view name, std::string_view argument) {
  const auto command = std::ranges::find(commands(), name, &Command::name);
  if (command == commands().end()) {
    fail(ErrorKind::kInvalidArgument, R"("/{}" is not a command, and nothing was sent; /help lists them)", name);
  }
  const bool is_optional = command->argument.starts_with('[');
  if (!is_optional && argument.empty() != command->argument.empty()) {
    fail(ErrorKind::kInvalidArgument, "/{} takes {}", name,
         argument.empty() ? "the name of a file" : "nothing after it");
  }
  (this->*command->run)(argument);
}

void ChatInput::help(std::string_view /*nothing*/) {
  for (const Command& command : commands()) {
    if (command.help.empty()) continue;
    remarks_.write(fmt::format("{:<20}{}\n", fmt::format("/{} {}", command.name, command.argument), command.help));
  }
  remarks_.write(fmt::format(kHelpWithMessages, describe_line_break_key()));
}

void ChatInput::reset(std::string_view /*nothing*/) {
  chat_.replace({});
  attachments_.clear();
  own_file_.clear();
  remarks_.write_dimmed("The conversation is forgotten.\n");
}

void ChatInput::show_statistics(std::string_view /*nothing*/) {
  if (const std::optional<CountedReply>& reply = chat_.last_reply()) remarks_.write(describe_speed(*reply) + "\n");
  const int context = assistant_.context();
  remarks_.write(
      fmt::format("context: {}{} tokens\n", chat_.tokens_in_use(), context > 0 ? fmt::format(" of {}", context) : ""));
}

void ChatInput::switch_thinking(std::string_view setting) {
  if (!setting.empty() && setting != "on" && setting != "off") {
    fail(ErrorKind::kInvalidArgument, "/think takes on, off or nothing");
  }
  const std::optional<CountedReply>& last = chat_.last_reply();
  const bool thinks_unasked = assistant_.thinks_by_default() || (last && !last->reasoning.empty());
  const bool think = setting.empty() ? !chat_.options().think.value_or(thinks_unasked) : setting == "on";
  if (think && !assistant_.can_think()) fail(ErrorKind::kUnsupported, "this model has no thinking mode");
  chat_.options().think = think;
  remarks_.write_dimmed(think ? "Thinking is on.\n" : "Thinking is off.\n");
}

void ChatInput::set_system(std::string_view text) {
  if (text == "off") {
    chat_.set_system(std::nullopt);
  } else if (!text.empty()) {
    chat_.set_system(system_message(text));
  }
  const std::optional<Turn>& system = chat_.system_turn();
  remarks_.write_dimmed(system ? fmt::format("System message: {}\n", system->message.content)
                               : "There is no system message of yours.\n");
}

void ChatInput::set(std::string_view words) {
  const auto show = [&](const ReplySetting& setting) {
    remarks_.write_dimmed(fmt::format("{:<20}{}\n", setting.name, setting.show(chat_.options())));
  };
  const auto [name, value] = split_first_word(words);
  if (name.empty()) return static_cast<void>(std::ranges::for_each(reply_settings(), show));
  // These four are Ollama's.
  if (name == "parameter") return set(value);
  if (name == "system") return set_system(without_quotes(value));
  if (name == "think" || name == "nothink")
    return switch_thinking(name == "nothink" ? "off" : value.empty() ? "on" : value);
  const ReplySetting& setting = find_setting(name);
  if (!value.empty()) value == "default" ? setting.unset(chat_.options()) : setting.set(chat_.options(), value);
  show(setting);
}

void ChatInput::attach(std::string_view file) {
  constexpr std::uint64_t kMaxBytes = 16 << 20;
  const std::filesystem::path path = typed_path(file);
  const std::string name = utf8_of(path.filename());
  attachments_ += quote_file(read_file(path, kMaxBytes),
                             {.origin = name,
                              .encoding = encoding_,
                              .remedy = "give its --encoding, or for a picture write <img>FILE</img> in the message"});
  remarks_.write_dimmed(fmt::format("{} will go with your next message.\n", name));
}

void ChatInput::save(std::string_view file) {
  const std::filesystem::path path = typed_path(file);
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored) && !std::filesystem::equivalent(path, own_file_, ignored)) {
    fail(ErrorKind::kInvalidArgument, "{} exists, and is not this conversation's file; choose another name", path);
  }
  const std::vector<Turn> turns = chat_.transcript();
  save_chat(path, turns);
  own_file_ = path;
  remarks_.write_dimmed(fmt::format("Saved {} messages.\n", turns.size()));
}

void ChatInput::load(std::string_view file) {
  const std::filesystem::path path = typed_path(file);
  std::vector<Turn> turns = load_chat(path, assistant_);
  remarks_.write_dimmed(fmt::format("Loaded {} messages.\n", turns.size()));
  chat_.replace(std::move(turns));
  own_file_ = path;
}

}  // namespace qwick::cli
