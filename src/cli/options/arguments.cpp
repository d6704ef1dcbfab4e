#include "cli/options/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <limits>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/machine/machine.h"
#include "base/os/process.h"
#include "base/strings/strings.h"
#include "cli/options/completion.h"
#include "cli/options/other_engines.h"
#include "cli/options/section.h"
#include "cli/options/serve_options.h"
#include "cli/options/shared_options.h"
#include "cli/options/values.h"
#include "qwick/diagnostics.h"

namespace qwick::cli {
namespace {

constexpr int kMaxBenchLength = 1 << 24;
constexpr int kMaxBenchStreams = 1024;

// --url excludes the options that load a model. That is checked by hand, since CLI11's excludes() would say so beside
// each of them in the help.
void add_url_options(CLI::App& command, remote::ServerAddress& server, const std::set<std::string>& also_local = {}) {
  const Section section(command, "Another server");
  server.api_key = environment("QWICK_API_KEY").value_or("");
  CLI::Option* url = section.option(
      "--url", "URL", "Use this OpenAI-compatible server, and load no model", [&, also_local](Text text) {
        server.url = read_model(text);
        for (const CLI::Option* option : command.get_options()) {
          if (option->count() == 0 || (option->get_group() != "Model" && !also_local.contains(option->get_name())))
            continue;
          fail(ErrorKind::kInvalidArgument, "{} is only for a model that runs here", option->get_name());
        }
      });
  section.option("--api-key", "KEY", "Its key (default: QWICK_API_KEY)", [&](Text text) { server.api_key = text; })
      ->needs(url);
}

void describe(CLI::App& command, ChatArguments& chat) {
  Section(command, "Options").option("MODEL", "", kModelHelp, [&](Text text) { chat.model.model = read_model(text); });
  add_encoding_option({command, "Options"}, chat.encoding);
  Section(command, "Options").flag("--no-history", "Do not keep what is typed for later chats", [&] {
    chat.keeps_history = false;
  });
  add_conversation_options(command, chat.model, chat.generation, chat.system);
  add_url_options(command, chat.server);
}

void describe(CLI::App& command, RunArguments& run) {
  const Section section(command, "Options");
  section.option("MODEL", "", kModelHelp, [&](Text text) { run.model.model = read_model(text); });
  section
      .option("PROMPT", "", "It follows whatever is piped in (default: only that)",
              [&](Text text) { run.prompt = text; })
      ->excludes(section.option("-f,--file", "FILE", "A prompt a line; - is standard input",
                                [&](Text text) { run.prompt_file = text; }));
  CLI::Option* raw = section.flag("--raw", "Continue the text, with no chat template", [&] { run.raw = true; });
  section.flag("--json", "Print a JSON object for each prompt", [&] { run.json = true; });
  add_encoding_option(section, run.encoding);
  add_conversation_options(command, run.model, run.generation, run.system);
  for (const char* name : {"--system", "--think"}) raw->excludes(command.get_option(name));
  add_url_options(command, run.server);
}

void describe(CLI::App& command, ServeArguments& serve) { add_serve_options(command, serve); }

void describe(CLI::App& command, BatchArguments& batch) {
  const Section section(command, "Options");
  section
      .option("-i,--input-file", "FILE", "A request a line; - is standard input",
              [&](Text text) { batch.input = read_model(text); })
      ->required();
  section
      .option("-o,--output-file", "FILE", "A result a line; - is standard output",
              [&](Text text) { batch.output = read_model(text); })
      ->required();
  section.flag("--overwrite", "Start afresh, whatever the output holds", [&] { batch.overwrite = true; });
  add_batch_options(command, batch);
  command.alias("run-batch");
}

void describe(CLI::App& command, PlanArguments& plan) {
  add_serve_options(command, plan);
  Section(command, "Options").flag("--json", "Print a JSON object", [&] { plan.json = true; });
}

void describe(CLI::App& command, EmbedArguments& embed) {
  const Section section(command, "Options");
  section
      .option("MODEL", "", "Such as Qwen/Qwen3-Embedding-0.6B",
              [&](Text text) { embed.model.model = read_model(text); })
      ->required();
  section.words("TEXT", "", "Default: each line of standard input", [&](Text text) { embed.texts.push_back(text); });
  section.option("-f,--file", "FILE", "A text a line; - is standard input", [&](Text text) { embed.file = text; })
      ->excludes(command.get_option("TEXT"));
  section.option("--instruction", "TEXT", "For queries: what is being searched for",
                 [&](Text text) { embed.pooling.instruction = text; });
  section.option("--dimensions", "N", "Shorten the vectors",
                 [&](Text text) { embed.pooling.dimensions = read_integer(text, 1); });
  section.flag("--truncate", "Cut the end off a text that is too long",
               [&] { embed.pooling.truncate_tokens = std::numeric_limits<int>::max(); });
  add_encoding_option(section, embed.encoding);
  add_model_options(command, embed.model);
}

void describe(CLI::App& command, PsArguments& ps) {
  const Section section(command, "Options");
  ps.server = {"localhost:8000", environment("QWICK_API_KEY").value_or("")};
  section.option("--url", "URL", "The server (default localhost:8000)",
                 [&](Text text) { ps.server.url = read_model(text); });
  section.option("--api-key", "KEY", "Its key (default: QWICK_API_KEY)", [&](Text text) { ps.server.api_key = text; });
}

void describe(CLI::App& command, StopArguments& stop) {
  Section(command, "Options").words("MODEL", "", "Names as qwick ps shows them", [&](Text text) {
    stop.names.push_back(read_model(text));
  });
  command.get_option("MODEL")->required();
  describe(command, static_cast<PsArguments&>(stop));
}

void describe(CLI::App& command, ShowArguments& show) {
  Section(command, "Options")
      .option("MODEL", "", kModelHelp, [&](Text text) { show.model.model = read_model(text); })
      ->required();
  add_model_options(command, show.model);
  add_url_options(command, show.server);
}

void describe(CLI::App& command, BenchArguments& bench) {
  const Section section(command, "Options");
  section.option("-m,--model", "MODEL", kModelHelp, [&](Text text) { bench.model.model = read_model(text); });
  section.list("-a,--backend", backend_choices(), "One, or several with commas between them", [&](Text text) {
    bench.backends.clear();
    for (const std::string_view name : split_at(text, ',')) bench.backends.push_back(read_backend(name));
  });
  section.list("-t,--threads", "N,...", "Thread counts",
               [&](Text text) { bench.threads = read_integers(text, 0, kMaxThreads); });
  section.list("-p,--n-prompt", "N,...", "Prompt lengths for the prefill test (default 512; 0 skips it)",
               [&](Text text) { bench.prompt_lengths = read_integers(text, 0, kMaxBenchLength); });
  section.list("-n,--n-gen", "N,...", "Reply lengths for the decode test (default 128; 0 skips it)",
               [&](Text text) { bench.decode_lengths = read_integers(text, 0, kMaxBenchLength); });
  section.list("-d,--n-depth", "N,...", "Tokens that are in the context before the decode test (default 0)",
               [&](Text text) { bench.depths = read_integers(text, 0, kMaxBenchLength); });
  section.list("--concurrency,--streams", "N,...", "Replies that the decode test makes at once (default 1)",
               [&](Text text) { bench.streams = read_integers(text, 1, kMaxBenchStreams); });
  section.flag("--profile", "Show each operation's time, and its share of the machine's limits",
               [&] { bench.profile = true; });
  section.option("--n-repeat", "N", "Or -rep N: timed runs of each test, after a warm-up (default 5)",
                 [&](Text text) { bench.repetitions = read_integer(text, 1); });
  section.flag("--json", "Print a JSON list", [&] { bench.json = true; });
  add_loading_options({command, "Model"}, bench.model);
  bench.model.draft_depth = 0;
  add_decoding_options({command, "Model"}, bench.model);
  add_url_options(command, bench.server, {"--backend", "--threads", "--n-depth", "--profile"});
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
  add_encoding_option(section, eval.encoding);
  add_model_options(command, eval.model);
  eval.model.draft_depth = 0;
  command.get_option("--context")->description("The text is cut into windows of N tokens (default 512)");
}

void describe(CLI::App& command, VerifyArguments& verify) {
  Section(command, "Options").option("MODEL", "", kModelHelp, [&](Text text) {
    verify.model.model = read_model(text);
  });
  add_model_options(command, verify.model);
  verify.model.head = Head::kFull;
}

void describe(CLI::App& /*command*/, DoctorArguments& /*doctor*/) {}

// The second spellings, and the options after --threads, are those of MNN's exporter.
void describe(CLI::App& command, ConvertArguments& convert) {
  const Section section(command, "Options");
  const auto set_model = [&](Text text) { convert.model = read_model(text); };
  section.option("MODEL", "", kModelHelp, set_model)
      ->excludes(section.option("--path", "MODEL", "The same", set_model));
  section.option("-o,--dst-path,--output", "FOLDER", "Where model.qwick is written",
                 [&](Text text) { convert.folder = read_model(text); });
  section.flag("--calibrate", "Take minutes to make q4 truer; without -o, every command then uses it",
               [&] { convert.calibrate = true; });
  section.option("--quant", "q4|q6|q8|bf16", "Default: q4",
                 [&](Text text) { convert.quantization = read_quantization(text); });
  section.option("-t,--threads", "N", "Default: all the cores",
                 [&](Text text) { convert.threads = read_integer(text, 0, kMaxThreads); });
  section.option("--quant-bit", "4|6|8|16", "Another way to give --quant", [&](Text text) {
    if (text != "4" && text != "6" && text != "8" && text != "16")
      fail(ErrorKind::kInvalidArgument, "expected 4, 6, 8 or 16, not \"{}\"", text);
    convert.quantization = read_quantization((text == "16" ? "bf" : "q") + text);
  });
  section.option("--quant-block", "N", "Blocks always have 32 weights", [](Text text) {
    if (read_integer(text, 0) != 32)
      log_notice("qwick's blocks always have 32 weights, so --quant-block does not apply");
  });
  section.option("--export", "FORMAT", "The output is always qwick's own", [](Text text) {
    if (text != "qwick") log_notice("the output is qwick's own format, which other engines cannot run");
  });
  add_hub_options({command, "Hub"}, convert.store, "--cache-dir");
}

void describe(CLI::App& command, PullArguments& pull) {
  const Section section(command, "Options");
  section.option("MODEL", "", "Such as Qwen/Qwen3.5-2B", [&](Text text) { pull.model = read_model(text); })->required();
  section.option("--local-dir", "FOLDER", "Put the files there, and not in the store",
                 [&](Text text) { pull.local_folder = read_model(text); });
  add_hub_options(section, pull.store, "--cache-dir");
}

void describe(CLI::App& command, ListArguments& list) {
  const Section section(command, "Options");
  section.flag("--json", "Print a JSON list", [&] { list.json = true; });
  add_hub_options(section, list.store, "--cache-dir");
}

void describe(CLI::App& command, RemoveArguments& remove) {
  const Section section(command, "Options");
  section.words("MODEL", "", "Names as qwick list shows them, or paths whose conversions are to go",
                [&](Text text) { remove.names.push_back(read_model(text)); });
  command.get_option("MODEL")->required();
  add_hub_options(section, remove.store, "--cache-dir");
}

template <class Command>
void add_command(CLI::App& app, Text name, Text help, Command& command, Arguments& arguments) {
  CLI::App& added = *app.add_subcommand(name, help);
  describe(added, command);
  Section(added, "Options").flag("--verbose", "Say what is chosen, and why", [&] { arguments.verbose = true; });
  added.callback([&] { arguments.command = command; });
}

// Brings other engines' spellings, and those that CLI11 cannot parse, to ours. It leaves the options' values alone.
void respell(std::vector<std::string>& words, const CLI::App& command) {
  const auto find = [&](std::string_view name) { return command.get_option_no_throw(std::string(name)); };
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    std::string& word = words[i];
    if (!word.starts_with('-')) continue;
    if (word.starts_with("--")) std::replace(word.begin(), std::ranges::find(word, '='), '_', '-');
    const std::string name = word.substr(0, word.find('='));
    if (find(name) == nullptr) {
      const std::string_view ours = our_spelling_of(name).value_or(name);
      const bool is_model = (ours == "-m" || ours == "--model") && find(ours) == nullptr && find("MODEL") != nullptr;
      if (is_model && (word != name || i + 1 < words.size())) {
        // The command takes its model as its first word.
        if (word == name) {
          words.erase(words.begin() + i);
        } else {
          word.erase(0, name.size() + 1);
        }
        std::rotate(words.begin() + 1, words.begin() + i, words.begin() + i + 1);
        continue;
      }
      if (find(ours) != nullptr) word.replace(0, name.size(), ours);
      refuse_if_foreign(name);
    }
    if (const CLI::Option* option = find(word); option != nullptr && option->get_items_expected_max() > 0) ++i;
  }
}

CommandOutline outline(const CLI::App& command) {
  CommandOutline result = {.name = command.get_name()};
  for (const CLI::Option* option : command.get_options()) {
    OptionOutline& added = result.options.emplace_back();
    for (const std::string& name : option->get_lnames()) added.names.push_back("--" + name);
    for (const std::string& name : option->get_snames()) added.names.push_back("-" + name);
    if (option->get_items_expected_max() > 0)
      added.value = added.names.empty() ? option->get_name() : option->get_type_name();
  }
  for (const CLI::App* each : command.get_subcommands({})) {
    result.commands.push_back(outline(*each));
    for (const std::string& alias : each->get_aliases()) result.commands.emplace_back(outline(*each)).name = alias;
  }
  return result;
}

}  // namespace

CLI::Option* Section::option(Text names, Text value_name, Text help, const Reader& read) const {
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

void Section::list(Text names, Text value_name, Text help, const Reader& read) const {
  option(names, value_name, help, read)->join(',');
}

CLI::Option* Section::words(Text names, Text value_name, Text help, const Reader& read) const {
  return option(names, value_name, help, read)->expected(1, -1)->allow_extra_args();
}

CLI::Option* Section::flag(Text names, Text help, const std::function<void()>& set) const {
  return command_.add_flag_callback(names, set, help)->group(heading_);
}

void Section::exclude_each_other(CLI::Option* one, CLI::Option* other) { one->excludes(other); }

Arguments parse_arguments(std::vector<std::string> words) {
  Arguments arguments;
  ChatArguments chat;
  RunArguments run;
  ServeArguments serve;
  BatchArguments batch;
  PlanArguments plan;
  EmbedArguments embed;
  PsArguments ps;
  StopArguments stop;
  ShowArguments show;
  BenchArguments bench;
  EvalArguments eval;
  VerifyArguments verify;
  DoctorArguments doctor;
  ConvertArguments convert;
  PullArguments pull;
  ListArguments list;
  RemoveArguments remove;
  CLI::App app("Runs Qwen language models on this machine.", "qwick");
  app.set_version_flag("--version", fmt::format("qwick {}", version()));
  app.require_subcommand(0, 1);
  app.allow_windows_style_options(false);  // A prompt or a path may begin with a slash.
  add_command(app, "chat", "Talk with a model", chat, arguments);
  add_command(app, "run", "Answer a prompt, or a file of them", run, arguments);
  add_command(app, "embed", "Print a vector for each text", embed, arguments);
  add_command(app, "serve", "Serve models through the OpenAI API", serve, arguments);
  add_command(app, "ps", "Show the models that a server has in memory", ps, arguments);
  add_command(app, "stop", "Have a server unload models", stop, arguments);
  add_command(app, "batch", "Answer a file of requests in OpenAI's batch format", batch, arguments);
  add_command(app, "plan", "Show the memory and the context that serve would give a model", plan, arguments);
  add_command(app, "pull", "Download a model, or bring it up to date", pull, arguments);
  add_command(app, "list", "Show the models in the store", list, arguments);
  add_command(app, "show", "Show what a model is and can do", show, arguments);
  add_command(app, "rm", "Remove models from the store", remove, arguments);
  add_command(app, "convert", "Quantise a model into a folder of its own", convert, arguments);
  add_command(app, "bench", "Measure prefill and decode speed", bench, arguments);
  add_command(app, "eval", "Measure perplexity, and the distance from a reference model", eval, arguments);
  add_command(app, "verify", "Check this build on a model, and print a report", verify, arguments);
  add_command(app, "doctor", "Show what this machine offers, and test the kernels on it", doctor, arguments);

  if (words.empty()) return {.command = TextToShow{app.help()}};
  if (words[0] == "--complete")
    return {.command = TextToShow{complete_words(outline(app), std::span(words).subspan(1))}};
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
