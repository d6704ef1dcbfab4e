#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/machine.h"
#include "base/strings.h"
#include "cli/values.h"
#include "qwick/diagnostics.h"

namespace qwick::cli {
namespace {

using Text = const std::string&;

constexpr int kMaxBenchLength = 1 << 24;
constexpr const char* kModelHelp = "A hub name such as Qwen/Qwen3.5-2B, a folder, or a .gguf file";

// A heading of a command's help, under which options are added. Values come as text, since CLI11's own conversions
// read 010 as octal and accept NaN.
class Section {
 public:
  Section(CLI::App& command, std::string heading) : command_(command), heading_(std::move(heading)) {}

  // `read` sees each occurrence in turn.
  CLI::Option* option(Text names, Text value_name, Text help, const std::function<void(Text)>& read) const {
    const std::string name(split_at(names, ',').back());
    const auto read_all = [name, read](const CLI::results_t& values) {
      try {
        std::ranges::for_each(values, read);
      } catch (const Error& error) {
        fail(error.kind(), "{}: {}", name, error.what());
      }
      return true;
    };
    CLI::Option* added = command_.add_option(names, CLI::callback_t(read_all), help)->type_name(value_name);
    return added->get_positional() ? added : added->take_all()->group(heading_);
  }

  // `read` sees all occurrences at once, with commas between them.
  void list(Text names, Text value_name, Text help, const std::function<void(Text)>& read) const {
    option(names, value_name, help, read)->join(',');
  }

  CLI::Option* flag(Text names, Text help, const std::function<void()>& set) const {
    return command_.add_flag_callback(names, set, help)->group(heading_);
  }

 private:
  CLI::App& command_;
  std::string heading_;
};

std::string read_backend(std::string_view name) {
  if (name != "auto" && name != "cpu" && name != "reference") {
    fail(ErrorKind::kInvalidArgument, "expected auto, cpu or reference, not \"{}\"", name);
  }
  return std::string(name);
}

// An empty name, as from an unset variable, must not pass for no name.
std::string read_model(Text name) {
  if (name.empty()) fail(ErrorKind::kInvalidArgument, "the name is empty");
  return name;
}

void add_loading_options(const Section& section, ModelOptions& model) {
  section.option("--quant", "q4|q8|bf16", "How an unquantised checkpoint is stored and run (default q4)",
                 [&](Text text) { model.quantization = read_quantization(text); });
  section.option("--context,--max-model-len", "N", "Tokens of context (default: the model's, or what fits in memory)",
                 [&](Text text) { model.context = read_integer(text, 1); });
  section.option("--yarn", "X", "Stretch the model's context X times with YaRN; Qwen advises 4 at most",
                 [&](Text text) { model.yarn = read_real(text, 1, 64); });
  section.option("--memory", "SIZE", "The most memory to use, such as 2G (default: what is free)",
                 [&](Text text) { model.memory_bytes = read_size(text); });
}

void add_sampling_options(const Section& section, GenerateOptions& options) {
  section.option("--temperature", "X", "0 always picks the likeliest token",
                 [&](Text text) { options.temperature = read_real(text, 0, 100); });
  section.option("--top-k", "N", "Draw from the N likeliest tokens; 0 or -1 for all",
                 [&](Text text) { options.top_k = read_integer(text, -1); });
  section.option("--top-p", "X", "Draw from the likeliest tokens that add up to X",
                 [&](Text text) { options.top_p = read_real(text, 0, 1); });
  section.option("--min-p", "X", "Drop tokens less than X times as likely as the likeliest",
                 [&](Text text) { options.min_p = read_real(text, 0, 1); });
  section.option("--repetition-penalty", "X", "On tokens of the prompt and the reply; 1 for none",
                 [&](Text text) { options.repetition_penalty = read_real(text, 0.01F, 100); });
  section.option("--presence-penalty", "X", "On tokens of the reply; 0 for none",
                 [&](Text text) { options.presence_penalty = read_real(text, -2, 2); });
  section.option("--frequency-penalty", "X", "On tokens of the reply, for each use; 0 for none",
                 [&](Text text) { options.frequency_penalty = read_real(text, -2, 2); });
  section.option("--seed", "N", "Makes a reply repeatable", [&](Text text) { options.seed = read_seed(text); });
}

void add_reply_options(const Section& section, GenerateOptions& options) {
  section.flag("--think", "Think before answering", [&] { options.think = true; })
      ->excludes(section.flag("--no-think", "Answer at once", [&] { options.think = false; }));
  section.option("--max-tokens", "N", "The longest reply, thoughts included (default: until the context is full)",
                 [&](Text text) { options.max_tokens = read_integer(text, 1); });
  section.option("--stop", "TEXT", "End the answer before this text; may be repeated",
                 [&](Text text) { options.stop.push_back(text); });
  section.option("--stop-token-ids", "N,...", "End the reply at these tokens", [&](Text text) {
    for (const Token token : read_integers(text, 0)) options.stop_token_ids.push_back(token);
  });
  section.flag("--ignore-eos", "Go on past the model's end-of-turn token", [&] { options.ignore_eos = true; });
}

void add_model_options(CLI::App& command, ModelOptions& model) {
  const Section section(command, "Model");
  section.option("--backend", "NAME", "auto, cpu or reference", [&](Text text) { model.backend = read_backend(text); });
  section.option("-t,--threads", "N", "Default: OMP_NUM_THREADS, else the cores that the machine and its cgroup allow",
                 [&](Text text) { model.threads = read_integer(text, 0, kMaxThreads); });
  add_loading_options(section, model);
}

void add_conversation_options(CLI::App& command, ChatArguments& chat) {
  add_model_options(command, chat.model);
  const Section reply(command, "Reply");
  reply.option("--system", "TEXT", "The system message", [&](Text text) { chat.system = text; });
  add_reply_options(reply, chat.generation);
  add_sampling_options({command, "Sampling (the defaults are the model's own)"}, chat.generation);
}

void describe(CLI::App& command, ChatArguments& chat) {
  Section(command, "Options").option("MODEL", "", kModelHelp, [&](Text text) { chat.model.model = read_model(text); });
  add_conversation_options(command, chat);
}

void describe(CLI::App& command, RunArguments& run) {
  const Section section(command, "Options");
  section.option("MODEL", "", kModelHelp, [&](Text text) { run.model.model = read_model(text); })->required();
  section.option("PROMPT", "", "Default: all of standard input", [&](Text text) { run.prompt = text; })
      ->excludes(section.option("-f,--file", "FILE", "A prompt a line; - is standard input",
                                [&](Text text) { run.prompt_file = text; }));
  CLI::Option* raw = section.flag("--raw", "Continue the text, with no chat template", [&] { run.raw = true; });
  section.flag("--json", "Print a JSON object for each prompt", [&] { run.json = true; });
  add_conversation_options(command, run);
  for (const char* name : {"--system", "--think"}) raw->excludes(command.get_option(name));
}

void describe(CLI::App& command, BenchArguments& bench) {
  const Section section(command, "Options");
  section.option("-m,--model", "MODEL", kModelHelp, [&](Text text) { bench.model.model = read_model(text); });
  section.list("-a,--backend", "NAME,...", "auto, cpu or reference", [&](Text text) {
    bench.backends.clear();
    for (const std::string_view name : split_at(text, ',')) bench.backends.push_back(read_backend(name));
  });
  section.list("-t,--threads", "N,...", "Thread counts",
               [&](Text text) { bench.threads = read_integers(text, 0, kMaxThreads); });
  section.list("-p,--n-prompt", "N,...", "Prompt lengths for the prefill test (default 512; 0 skips it)",
               [&](Text text) { bench.prompt_lengths = read_integers(text, 0, kMaxBenchLength); });
  section.list("-n,--n-gen", "N,...", "Reply lengths for the decode test (default 128; 0 skips it)",
               [&](Text text) { bench.decode_lengths = read_integers(text, 0, kMaxBenchLength); });
  section.option("--n-repeat", "N", "Or -rep N: timed runs of each test, after a warm-up (default 5)",
                 [&](Text text) { bench.repetitions = read_integer(text, 1); });
  section.flag("--json", "Print a JSON list", [&] { bench.json = true; });
  add_loading_options({command, "Model"}, bench.model);
}

void describe(CLI::App& command, EvalArguments& eval) {
  const Section section(command, "Options");
  section.option("MODEL", "", kModelHelp, [&](Text text) { eval.model.model = read_model(text); })->required();
  section
      .option("--text", "FILE", "The text to predict; - is standard input", [&](Text text) { eval.text_file = text; })
      ->required();
  section.option("--reference", "MODEL", "Compare with this model, at its stored precision",
                 [&](Text text) { eval.reference = read_model(text); });
  section.flag("--json", "Print a JSON object", [&] { eval.json = true; });
  add_model_options(command, eval.model);
  command.get_option("--context")->description("The text is cut into windows of N tokens (default 512)");
}

void describe(CLI::App& command, VerifyArguments& verify) {
  Section(command, "Options").option("MODEL", "", kModelHelp, [&](Text text) {
    verify.model.model = read_model(text);
  });
  add_model_options(command, verify.model);
}

void describe(CLI::App& /*command*/, DoctorArguments& /*doctor*/) {}

template <class Command>
void add_command(CLI::App& app, Text name, Text help, Command& command, Arguments& arguments) {
  CLI::App& added = *app.add_subcommand(name, help);
  describe(added, command);
  Section(added, "Options").flag("--verbose", "Say what is chosen, and why", [&] { arguments.verbose = true; });
  added.callback([&] { arguments.command = command; });
}

// Brings spellings that CLI11 cannot parse to ones that it can, and leaves the options' values alone.
void respell(std::vector<std::string>& words, const CLI::App& command) {
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    std::string& word = words[i];
    if (word == "-rep") word = "--n-repeat";
    if (word.starts_with("--")) std::replace(word.begin(), std::ranges::find(word, '='), '_', '-');
    const CLI::Option* option = word.starts_with('-') ? command.get_option_no_throw(word) : nullptr;
    if (option != nullptr && option->get_items_expected_max() > 0) ++i;
  }
}

}  // namespace

Arguments parse_arguments(std::vector<std::string> words) {
  Arguments arguments;
  ChatArguments chat;
  RunArguments run;
  BenchArguments bench;
  EvalArguments eval;
  VerifyArguments verify;
  DoctorArguments doctor;
  CLI::App app("Runs Qwen language models on this machine.", "qwick");
  app.set_version_flag("--version", fmt::format("qwick {}", version()));
  app.require_subcommand(0, 1);
  add_command(app, "chat", "Talk with a model", chat, arguments);
  add_command(app, "run", "Answer a prompt, or a file of them", run, arguments);
  add_command(app, "bench", "Measure prefill and decode speed", bench, arguments);
  add_command(app, "eval", "Measure perplexity, and the distance from a reference model", eval, arguments);
  add_command(app, "verify", "Check this build on a model, and print a report", verify, arguments);
  add_command(app, "doctor", "Show what this machine offers, and test the kernels on it", doctor, arguments);

  if (words.empty()) return {.command = TextToShow{app.help()}};
  const std::vector<CLI::App*> named = app.get_subcommands([&](CLI::App* each) { return each->check_name(words[0]); });
  if (named.empty() && !words[0].starts_with('-')) {
    fail(ErrorKind::kInvalidArgument, "\"{}\" is not a command; see qwick --help", words[0]);
  }
  if (!named.empty()) respell(words, *named[0]);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return {.command = TextToShow{app.help()}};
  } catch (const CLI::CallForVersion& request) {
    return {.command = TextToShow{fmt::format("{}\n", request.what())}};
  } catch (const CLI::ParseError& error) {
    fail(ErrorKind::kInvalidArgument, "{}; see qwick {}--help", error.what(),
         named.empty() ? "" : named[0]->get_name() + " ");
  }
  return arguments;
}

}  // namespace qwick::cli
