#include "cli/options/shared_options.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/machine/machine.h"
#include "base/strings/text_file.h"
#include "cli/options/reply_settings.h"
#include "cli/options/values.h"
#include "qwick/diagnostics.h"
#include "types/pixels.h"

namespace qwick::cli {
namespace {

void add_settings(const Section& section, std::span<const ReplySetting> settings, GenerateOptions& options) {
  for (const ReplySetting& setting : settings) {
    section.option("--" + setting.name, setting.value_name, setting.help,
                   [&](Text text) { setting.set(options, text); });
  }
}

std::optional<int> read_draft_depth(Text text) {
  if (text == "auto") return std::nullopt;
  if (text == "off") return 0;
  try {
    return read_integer(text, 0, kMaxDraftDepth);
  } catch (const Error&) {
    fail(ErrorKind::kInvalidArgument, "expected auto, off or a number up to {}, not \"{}\"", kMaxDraftDepth, text);
  }
}

Head read_head(Text text) {
  if (text == "auto") return Head::kAuto;
  if (text == "full") return Head::kFull;
  if (text == "two-stage") return Head::kTwoStage;
  fail(ErrorKind::kInvalidArgument, "expected auto, full or two-stage, not \"{}\"", text);
}

Hub read_hub(Text text) {
  if (text == "huggingface") return Hub::kHuggingFace;
  if (text == "modelscope") return Hub::kModelScope;
  if (text == "modelers") return Hub::kModelers;
  fail(ErrorKind::kInvalidArgument, "expected huggingface, modelscope or modelers, not \"{}\"", text);
}

// This also accepts vLLM's and llama.cpp's names for types of the same sizes.
KvType read_kv_type(Text text) {
  if (text == "auto") return KvType::kAuto;
  if (text == "f16") return KvType::kF16;
  if (text == "int") return KvType::kIntegers;
  if (text == "q8" || text == "q8_0" || text.starts_with("fp8")) return KvType::kQ8;
  fail(ErrorKind::kInvalidArgument, "expected auto, f16, int or q8, not \"{}\"", text);
}

void add_picture_options(const Section& section, ModelOptions& model) {
  CLI::Option* most = section.option("--max-pixels", "N|WxH",
                                     "Scale larger pictures down to this area (default 1024x1024; 2048x2048 on a GPU)",
                                     [&](Text text) { model.max_pixels = read_area(text, kTokenPixels, kMaxPixels); });
  Section::exclude_each_other(most,
                              section.flag("--language-model-only", "Refuse pictures, and plan no memory for them",
                                           [&] { model.max_pixels = 0; }));
}

void add_spreading_options(const Section& section, ModelOptions& model) {
  constexpr int kMostGpus = 64;
  section.option("--gpu-memory", "SIZE", "The most to use on each GPU (default: --memory)",
                 [&](Text text) { model.gpu_memory_bytes = read_size(text); });
  section.option("--tensor-parallel-size", "N", "Split the layers over N GPUs (default: as many as it takes)",
                 [&](Text text) { model.gpu_count = read_integer(text, 1, kMostGpus); });
  CLI::Option* all = section.flag("--cpu-moe", "Beside a GPU, keep all of a mixture's experts on the CPU",
                                  [&] { model.cpu_expert_layers = INT32_MAX; });
  Section::exclude_each_other(
      all, section.option("--n-cpu-moe", "N", "The same for the first N layers (default: those that do not fit)",
                          [&](Text text) { model.cpu_expert_layers = read_integer(text, 0); }));
  section.option("--expert-cache", "SIZE", "Leave the CPU's experts on the disk, and cache this much of them",
                 [&](Text text) { model.expert_cache_bytes = read_size(text); });
}

void add_reply_options(const Section& section, GenerateOptions& options) {
  CLI::Option* think = section.flag("--think", "Think before answering", [&] { options.think = true; });
  Section::exclude_each_other(think, section.flag("--no-think", "Answer at once", [&] { options.think = false; }));
  add_settings(section, reply_settings().first(1), options);
  section.option("--stop", "TEXT", "End the answer before this text; may be repeated",
                 [&](Text text) { options.stop.push_back(text); });
  section.option("--stop-token-ids", "N,...", "End the reply at these tokens", [&](Text text) {
    for (const Token token : read_integers(text, 0)) options.stop_token_ids.push_back(token);
  });
  section.flag("--ignore-eos", "Go on past the model's end-of-turn token", [&] { options.ignore_eos = true; });
}

}  // namespace

std::string backend_choices() { return fmt::format("{}", fmt::join(backend_names(), "|")); }

std::string read_backend(std::string_view name) {
  const std::vector<std::string_view> names = backend_names();
  if (std::ranges::count(names, name) > 0) return std::string(name);
  fail(ErrorKind::kInvalidArgument, "expected {} or {}, not \"{}\"", fmt::join(names.begin(), names.end() - 1, ", "),
       names.back(), name);
}

// An empty name, as from an unset variable, must not pass for no name.
std::string read_model(Text name) {
  if (name.empty()) fail(ErrorKind::kInvalidArgument, "the name is empty");
  return name;
}

void add_encoding_option(const Section& section, std::string& encoding) {
  section.option("--encoding", "NAME", "Of files and pipes with no byte order mark, such as GB18030 (default UTF-8)",
                 [&](Text text) {
                   check_encoding(text);
                   encoding = text;
                 });
}

void add_hub_options(const Section& section, StoreOptions& store, Text store_option) {
  section.option("--hub", "huggingface|modelscope|modelers", "Default: the first that can be reached",
                 [&](Text text) { store.hub = read_hub(text); });
  section.option("--revision", "NAME", "A branch, tag or commit",
                 [&](Text text) { store.revision = read_model(text); });
  section.option(store_option, "FOLDER", "The store (default: QWICK_HOME, else the one that qwick doctor names)",
                 [&](Text text) { store.folder = read_model(text); });
}

void add_loading_options(const Section& section, ModelOptions& model) {
  section.option("--device", "N|NAME,...", "Which GPU, by its number or a part of its name; several share the layers",
                 [&](Text text) { model.device = read_model(text); });
  section.option("--provider", "NAME[:KEY=VALUE,...]", "ONNX Runtime's execution provider; qwick doctor lists them",
                 [&](Text text) { model.provider = read_model(text); });
  section.option("--quant", "q4|q6|q8|bf16",
                 "How an unquantised checkpoint is run (default q4; q8 to embed; bf16 on a GPU)",
                 [&](Text text) { model.quantization = read_quantization(text); });
  section.option("--context,--max-model-len", "N", "Tokens of context (default: the model's, or what fits in memory)",
                 [&](Text text) { model.context = read_context(text); });
  section.option("--yarn", "X", "Stretch the model's context X times with YaRN; Qwen advises 4 at most",
                 [&](Text text) { model.yarn = read_real(text, 1, 64); });
  section.option("--memory", "SIZE", "The most memory to use, such as 2G (default: what is free)",
                 [&](Text text) { model.memory_bytes = read_size(text); });
  add_spreading_options(section, model);
  section.option("--kv-cache-dtype", "auto|f16|int|q8",
                 "On a CPU, int is the fastest and q8 the smallest; auto is int for a quantised chat model",
                 [&](Text text) { model.kv_type = read_kv_type(text); });
  add_hub_options(section, model.store, "--download-dir");
}

void add_decoding_options(const Section& section, ModelOptions& model) {
  section.option(
      "--speculate", "auto|off|N",
      fmt::format("Tokens to guess ahead; the reply is the same (default {})", model.draft_depth ? "off" : "auto"),
      [&](Text text) { model.draft_depth = read_draft_depth(text); });
  section.option("--head", "auto|full|two-stage", "Two-stage is faster and not exact; auto is the full head",
                 [&](Text text) { model.head = read_head(text); });
}

void add_model_options(CLI::App& command, ModelOptions& model) {
  const Section section(command, "Model");
  section.option("--backend", backend_choices(), "Default: auto",
                 [&](Text text) { model.backend = read_backend(text); });
  section.option("-t,--threads", "N", "Default: OMP_NUM_THREADS, else the cores that the machine and its limits allow",
                 [&](Text text) { model.threads = read_integer(text, 0, kMaxThreads); });
  add_loading_options(section, model);
}

void add_conversation_options(CLI::App& command, ModelOptions& model, GenerateOptions& generation,
                              std::optional<std::string>& system) {
  add_model_options(command, model);
  add_decoding_options({command, "Model"}, model);
  add_picture_options({command, "Model"}, model);
  const Section reply(command, "Reply");
  reply.option("--system", "TEXT", "The system message", [&](Text text) { system = text; });
  add_reply_options(reply, generation);
  add_settings({command, "Sampling (the defaults are the model's own)"}, reply_settings().subspan(1), generation);
}

}  // namespace qwick::cli
