#include "qwick/model.h"

#include "api/locate.h"
#include "api/make_request.h"
#include "api/read_reply.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/isa.h"
#include "base/file.h"
#include "base/log.h"
#include "cache/memory_plan.h"
#include "chat/chat_template.h"
#include "ops/reference_backend.h"

namespace qwick {
namespace {

// The most tokens in one step: enough to share the unpacking of weights, and few enough for their inputs to stay in
// cache.
constexpr int kStepRows = 256;
constexpr float kMaxYarn = 64;

std::unique_ptr<Backend> make_backend(const ModelOptions& options, const Allowance<int>& threads, ModelInfo& info) {
  if (options.backend == "reference") {
    info.backend = info.kernels = "reference";
    info.threads = 1;
    info.threads_reason = "all that the reference back end uses";
    return make_reference_backend();
  }
  if (options.backend != "auto" && options.backend != "cpu") {
    fail(ErrorKind::kUnsupported, "this build has no back end called '{}'; choose auto, cpu or reference",
         options.backend);
  }
  const cpu::Kernels& kernels = cpu::choose_kernels();
  info.backend = "cpu";
  info.kernels = kernels.name;
  info.threads = threads.value;
  info.threads_reason = threads.reason;
  return std::make_unique<cpu::CpuBackend>(kernels, threads.value);
}

ModelFile open_file(const std::filesystem::path& path, const ModelOptions& options) {
  ModelFile file(path);
  if (options.yarn) file.stretch_context(*options.yarn);
  return file;
}

MemoryPlan plan_for(const ModelOptions& options, const ModelFile& file, const Decoder& decoder,
                    const Backend& backend) {
  const Allowance<std::uint64_t> budget =
      options.memory_bytes > 0 ? Allowance<std::uint64_t>{options.memory_bytes, "the budget that was given"}
                               : available_memory();
  const MemoryPlan plan = plan_memory({.weight_bytes = file.weight_bytes(),
                                       .working_bytes = decoder.working_bytes(),
                                       .page_bytes = backend.page_bytes(),
                                       .slot_bytes = backend.slot_bytes(),
                                       .model_context = file.config().context,
                                       .wanted_context = options.context},
                                      budget);
  log_detail(fmt::format("memory: {} ({}) allows a context of {} tokens", format_bytes(budget.value), budget.reason,
                         plan.context));
  return plan;
}

}  // namespace

// In order of dependence, so that the engine stops before anything that it uses goes.
struct Model::Parts {
  Parts(const ModelOptions& options, ModelInfo known, std::unique_ptr<Backend> chosen,
        const std::filesystem::path& path)
      : info(std::move(known)),
        file(open_file(path, options)),
        backend(std::move(chosen)),
        decoder(file, *backend, kStepRows),
        plan(plan_for(options, file, decoder, *backend)),
        cache(*backend, plan.pages, plan.slots),
        tokenizer(file.read_vocabulary()),
        chat_template({.jinja = file.chat_settings().chat_template,
                       .bos_token = file.chat_settings().bos_token,
                       .eos_token = file.chat_settings().eos_token},
                      tokenizer),
        engine(decoder, cache, kStepRows) {
    info.architecture = file.config().architecture;
    info.weights = file.weights_label();
    info.context = plan.context;
    info.vocabulary_size = file.config().vocabulary_size;
    info.can_think = chat_template.can_think();
    info.thinks_by_default = chat_template.thinks_by_default();
    info.weight_bytes = file.weight_bytes();
    info.bytes_per_token = bytes_per_token(file);
  }

  Reply generate(Prompt prompt, ReplyParser::Mode mode, const GenerateOptions& options) {
    const ThinkingMode thinking = {.on = info.can_think && options.think.value_or(info.thinks_by_default),
                                   .on_by_default = info.thinks_by_default};
    const ChatSettings& settings = file.chat_settings();
    const SamplingSettings defaults = recommended_sampling(info.architecture, settings.sampling, thinking);
    Request request = make_request(std::move(prompt.tokens), options, defaults, info, settings.stop_tokens);
    request.snapshot_at = prompt.stable_tokens;
    return read_reply(engine, std::move(request), ReplyParser(tokenizer, mode, options.stop), options);
  }

  ModelInfo info;
  ModelFile file;
  std::unique_ptr<Backend> backend;
  Decoder decoder;
  MemoryPlan plan;
  PrefixCache cache;
  Tokenizer tokenizer;
  ChatTemplate chat_template;
  Engine engine;
};

Model::Model(const ModelOptions& options) {
  if (options.context < 0)
    fail(ErrorKind::kInvalidArgument, "the context is {}, and must be positive", options.context);
  if (options.yarn && !(*options.yarn >= 1 && *options.yarn <= kMaxYarn)) {
    fail(ErrorKind::kInvalidArgument, "the YaRN factor is {}, and must be from 1 to {}", *options.yarn, kMaxYarn);
  }
  const Allowance<int> threads = choose_threads(options.threads);

  // The back end comes first, so that a mistake in the options does not wait for a download.
  ModelInfo info;
  std::unique_ptr<Backend> backend = make_backend(options, threads, info);
  const LocatedModel located = locate_model(options, threads.value);
  info.name = located.name;
  parts_ = std::make_unique<Parts>(options, std::move(info), std::move(backend), located.converted_file);
}

Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

const ModelInfo& Model::info() const { return parts_->info; }

Reply Model::chat(std::span<const Message> messages, const GenerateOptions& options) {
  Prompt prompt = parts_->chat_template.make_prompt(messages, options.think);
  const auto mode = prompt.starts_in_thoughts ? ReplyParser::Mode::kChatInThoughts : ReplyParser::Mode::kChat;
  return parts_->generate(std::move(prompt), mode, options);
}

Reply Model::complete(std::string_view prompt, const GenerateOptions& options) {
  return complete(tokenize(prompt), options);
}

Reply Model::complete(std::span<const Token> prompt, const GenerateOptions& options) {
  return parts_->generate({.tokens = {prompt.begin(), prompt.end()}}, ReplyParser::Mode::kRaw, options);
}

Logits Model::logits(std::span<const Token> tokens, int count, bool use_cache) {
  Logits logits;
  Request request = make_logits_request(tokens, count, parts_->info, logits.values);
  request.use_cache = use_cache;
  const std::shared_ptr<TokenStream> stream = parts_->engine.submit(std::move(request));
  while (stream->next(std::chrono::hours(1)) == nullptr) continue;
  logits.cached_tokens = stream->cached_tokens();
  return logits;
}

std::vector<Token> Model::tokenize(std::string_view text) const { return parts_->tokenizer.encode(text); }

std::string Model::detokenize(std::span<const Token> tokens) const {
  check_token_ids(tokens, parts_->info, "the list to detokenize");
  return parts_->tokenizer.decode(tokens, SpecialTokens::kShow);
}

}  // namespace qwick
