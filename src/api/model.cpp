#include "qwick/model.h"

#include <fmt/ranges.h>
#include <algorithm>

#include "api/devices/backend_choice.h"
#include "api/load/cache_identity.h"
#include "api/load/coarse_head.h"
#include "api/load/locate.h"
#include "api/request/conversation_reuse.h"
#include "api/request/generation.h"
#include "api/request/make_request.h"
#include "api/request/reply_planner.h"
#include "api/request/vision.h"
#include "base/log.h"
#include "base/os/file.h"
#include "cache/memory_plan.h"
#include "chat/chat_template.h"
#include "chat/picture_tokens.h"
#include "formats/model_file/plan.h"
#include "qwick/diagnostics.h"

namespace qwick {
namespace {

constexpr float kMaxYarn = 64;

// The most tokens in one step: enough to share the unpacking of weights, and few enough for their inputs to stay in
// cache. An expert sees only its part of a step, so sparse mixtures get longer steps, up to what a stream can wait for.
int step_rows(const ModelFile& file, const Backend& backend) {
  constexpr int kDenseRows = 256, kMostRows = 512, kRowsForEachExpert = 16;
  const ModelConfig& config = file.config();
  if (const std::optional<Accelerator> gpu = backend.accelerator()) {
    constexpr int kFewestRows = 64;
    const double weights = 2.0 * static_cast<double>(bytes_per_token(file));  // at most, down to four bits
    int rows = gpu->step_rows;
    while (rows > kFewestRows && rows * weights > gpu->step_multiply_adds) rows /= 2;
    return rows;
  }
  if (!uses(config, LayerConfig::FeedForward::kMixture)) return kDenseRows;
  const MixtureConfig& mixture = config.mixture;
  return std::clamp(kRowsForEachExpert * mixture.experts / mixture.experts_per_token, kDenseRows, kMostRows);
}

// Drafts and the coarse head take memory, and are left out unless they were asked for or there is room for them.
enum class Extras { kAll, kOnlyAskedFor };

Decoder::Drafts drafts_for(const ModelOptions& options, const ModelConfig& config, Extras extras) {
  const bool is_free = !uses(config, LayerConfig::Mixer::kDeltaNet);
  const bool is_on = options.draft_depth ? *options.draft_depth > 0 : extras == Extras::kAll || is_free;
  return is_on ? Decoder::Drafts::kAllowed : Decoder::Drafts::kNone;
}

// Random weights have no file to keep a coarse copy beside.
bool can_use_coarse_head(const ModelInfo& info, const LocatedModel& located) {
  return !is_on_gpu(info) && !located.converted_file.empty();
}

CoarseHead::Need need_for_coarse_head(const ModelOptions& options, const ModelInfo& info, const LocatedModel& located,
                                      bool has_mtp) {
  using enum CoarseHead::Need;
  if (!can_use_coarse_head(info, located)) return kNone;
  if (options.head == Head::kTwoStage) return kAlways;
  if (!has_mtp || info.backend == "reference" || !CoarseHead::speeds_up_drafts(located.file)) return kNone;
  return options.draft_depth ? kAlways : kIfItLasts;
}

MemoryPlan plan_for(const ModelOptions& options, const ModelFile& file, const Decoder& decoder, Backend& backend,
                    const CoarseHead& coarse_head, Vision& vision, Extras extras) {
  const Allowance<std::uint64_t> budget = memory_budget(options, backend);
  const std::optional<Accelerator> card = backend.accelerator();
  const MemoryNeeds for_text = {.weight_bytes = file.weight_bytes() + (decoder.has_mtp() ? file.mtp_bytes() : 0),
                                .working_bytes = decoder.working_bytes() + coarse_head.bytes() +
                                                 (card ? card->scratch_bytes : 0) +
                                                 (has_own_memory(backend) ? 0 : options.reserved_bytes),
                                .page_bytes = backend.page_bytes(),
                                .slot_bytes = backend.slot_bytes(),
                                .model_context = file.config().context,
                                .wanted_context = options.context,
                                .wanted_cache_bytes = options.cache_bytes,
                                .leave_room = options.memory_bytes == 0,
                                .is_committed = card.has_value(),
                                .is_shared = card && card->shares_memory,
                                .most_pages = card ? card->most_pages : INT32_MAX,
                                .most_slots = card ? card->most_slots : INT32_MAX,
                                .sequences = options.max_sequences,
                                .other_weights = {{"q8", converted_bytes(file.config(), Quantization::kQ8)},
                                                  {"q6", converted_bytes(file.config(), Quantization::kQ6)},
                                                  {"q4", converted_bytes(file.config(), Quantization::kQ4)}}};
  const MemoryPlan plan = vision.set_up(options, file, backend, [&](std::uint64_t extra_bytes) {
    MemoryNeeds needs = for_text;
    needs.working_bytes += extra_bytes;
    return plan_memory(needs, budget);
  });
  if (extras != Extras::kOnlyAskedFor && options.context == 0 &&
      plan.context < std::min(kContextBeforeExtras, file.config().context)) {
    fail(ErrorKind::kOutOfMemory, "it would leave a context of {} tokens", plan.context);
  }
  log_detail(fmt::format("memory: {} ({}) allows a context of {} tokens and a cache of {}", format_bytes(budget.value),
                         budget.reason, plan.context, format_bytes(plan.cache.bytes)));
  return plan;
}

void check_options(const ModelOptions& options) {
  if (options.context < 0) {
    fail(ErrorKind::kInvalidArgument, "the context is {}, and must be positive", options.context);
  }
  if (options.yarn && !(*options.yarn >= 1 && *options.yarn <= kMaxYarn)) {
    fail(ErrorKind::kInvalidArgument, "the YaRN factor is {}, and must be from 1 to {}", *options.yarn, kMaxYarn);
  }
  if (options.max_sequences < 1) {
    fail(ErrorKind::kInvalidArgument, "max_sequences is {}, and must be at least 1", options.max_sequences);
  }
  if (options.draft_depth && (*options.draft_depth < 0 || *options.draft_depth > kMaxDraftDepth)) {
    fail(ErrorKind::kInvalidArgument, "draft_depth is {}, and must be from 0 to {}", *options.draft_depth,
         kMaxDraftDepth);
  }
  if (const int pixels = options.max_pixels.value_or(0);
      pixels != 0 && (pixels < kTokenPixels || pixels > kMaxPixels)) {
    fail(ErrorKind::kInvalidArgument, "max_pixels is {}, and must be 0, or from {} to {}", pixels, kTokenPixels,
         kMaxPixels);
  }
  try {
    const jinja::Template parsed(options.chat_template);
  } catch (const Error& error) {
    fail(ErrorKind::kInvalidArgument, "the chat template that was given cannot be used: {}", error.what());
  }
}

}  // namespace

// In order of dependence, so that the engine stops before anything that it uses goes.
struct Model::Parts {
  Parts(const ModelOptions& options, const BackendChoice& choice, ThreadChoice given_threads,
        std::shared_ptr<const LocatedModel> model, Extras extras)
      : threads(std::move(given_threads)),
        located(std::move(model)),
        file(located->file),
        backend(make_backend(choice, threads, info, options.kv_type)),
        decoder(file, *backend, step_rows(file, *backend), drafts_for(options, file.config(), extras)),
        coarse_head(file, located->converted_file, need_for_coarse_head(options, info, *located, decoder.has_mtp())),
        plan(plan_for(options, file, decoder, *backend, coarse_head, vision, extras)),
        cache(*backend, plan.cache),
        tokenizer(file.read_vocabulary()),
        chat_template({.jinja = options.chat_template.empty() ? located->chat.chat_template : options.chat_template,
                       .bos_token = located->chat.bos_token,
                       .eos_token = located->chat.eos_token,
                       .system_prompt = located->chat.defaults.system_prompt,
                       .arguments = located->chat.defaults.template_arguments},
                      tokenizer),
        planner(info, file.config(), located->chat, tokenizer, chat_template),
        engine([this](const Batch& batch) { forward(batch); }, cache, prepare_engine(options, extras)) {
    if (const std::vector<std::string>& names = located->chat.defaults.unsupported; !names.empty()) {
      log_notice(fmt::format("qwick cannot obey these settings in the model's files: {}", fmt::join(names, ", ")));
    }
    if (options.kv_type != KvType::kF16 && info.backend != "cpu")
      log_notice("only the CPU back end has an 8-bit cache, so the chosen type does not apply");
    if (options.head == Head::kTwoStage && is_on_gpu(info)) log_notice("a GPU always uses the full head");
    info.name = located->name;
    info.two_stage_head = options.head == Head::kTwoStage && can_use_coarse_head(info, *located);
    info.drafts_with_mtp = decoder.has_mtp();
    info.architecture = file.config().architecture;
    info.weights = file.weights_label();
    info.context = plan.context;
    info.vocabulary_size = file.config().vocabulary_size;
    info.can_think = chat_template.can_think();
    info.thinks_by_default = chat_template.thinks_by_default();
    info.always_thinks = chat_template.always_thinks();
    info.takes_content_parts = chat_template.takes_content_parts();
    info.has_reasoning_levels = chat_template.has_reasoning_levels();
    info.weight_bytes = file.weight_bytes();
    info.bytes_per_token = bytes_per_token(file);
    info.max_pixels = vision.max_pixels();
    info.fingerprint = file.identity();
    info.eos_token = file.chat_settings().eos_token;
  }

  static std::shared_ptr<Parts> with_all_that_fits(const ModelOptions& options, const BackendChoice& choice,
                                                   const ThreadChoice& threads,
                                                   const std::shared_ptr<const LocatedModel>& located) {
    const ScopedAffinity for_the_engines_thread(threads.placement.cpus_of(0));
    try {
      return std::make_shared<Parts>(options, choice, threads, located, Extras::kAll);
    } catch (const Error& error) {
      // A cache that was asked for and is too small is an invalid argument.
      if (error.kind() != ErrorKind::kOutOfMemory && error.kind() != ErrorKind::kInvalidArgument) throw;
      log_detail(fmt::format("trying without MTP: {}", error.what()));
    }
    return std::make_shared<Parts>(options, choice, threads, located, Extras::kOnlyAskedFor);
  }

  // The first check keeps the kernels from a file that is known to be bad, and the second vouches for the step.
  void forward(const Batch& batch) const {
    file.require_unchanged();
    decoder.forward(batch);
    file.require_unchanged();
    if (info.two_stage_head) coarse_head.require_unchanged();
  }

  // It may run steps, which only the engine may once that has started.
  Engine::Options prepare_engine(const ModelOptions& options, Extras extras) {
    if (backend->accelerator()) try_a_step();
    if (const CoarseMatrix* copy = coarse_head.obtain(threads)) decoder.use_coarse_head(*copy);
    return {.limits = {step_rows(file, *backend), options.max_sequences},
            .cache_file = cache_file(options),
            .speculation = speculation(options, extras),
            .encoder = vision.encoder()};
  }

  // What a card cannot run then fails the loading, and not the first request.
  void try_a_step() {
    const ScratchLease lease(cache, 2);
    Batch batch;
    batch.add_text(std::array<Token, 1>{}, 0, lease.pages, lease.slot);
    decoder.forward(batch);
    if (!decoder.has_mtp()) return;
    batch.clear();
    batch.add_text(std::array<Token, 1>{}, 1, lease.pages, lease.slot);
    decoder.draft(batch, 0);
  }

  Speculation speculation(const ModelOptions& options, Extras extras) {
    if (drafts_for(options, file.config(), extras) == Decoder::Drafts::kNone) return {.depth = 0};
    Speculation result = {.depth = options.draft_depth};
    if (!decoder.has_mtp()) return result;
    result.draft = [this](const Batch& batch, int level) {
      file.require_unchanged();
      decoder.draft(batch, level);
    };
    return result;
  }

  std::optional<CacheFile> cache_file(const ModelOptions& options) {
    if (options.cache_folder.empty()) return std::nullopt;
    const std::string description = fmt::format("{} {} {} {}", version(), located->converted_file.filename().string(),
                                                file.identity(), info.kernels);
    return CacheFile(options.cache_folder, options.cache_folder_bytes,
                     cache_identity(description, decoder, cache, file.config().vocabulary_size));
  }

  Prompt make_prompt(std::span<const Message> messages, const TemplateOptions& rendering) const {
    vision.check(messages);
    return chat_template.make_prompt(messages, rendering);
  }

  Prompt make_raw_prompt(std::span<const Token> tokens, std::span<const Picture> pictures) const {
    const std::array<Message, 1> holder = {{{.role = "user", .pictures = {pictures.begin(), pictures.end()}}}};
    vision.check(holder);
    if (std::ranges::any_of(pictures, [](const Picture& picture) { return !picture.pixels; })) {
      fail(ErrorKind::kInvalidArgument, "a picture has no pixels; read_picture() makes one");
    }
    Prompt prompt = {.tokens = expand_pictures({tokens.begin(), tokens.end()}, holder, tokenizer)};
    prompt.pictures = place_pictures(prompt.tokens, holder, tokenizer);
    return prompt;
  }

  Logits logits(Prompt prompt, int count, bool use_cache, CacheScope scope = 0) {
    Logits logits;
    Request request = make_logits_request(prompt.tokens, count, info, logits.values);
    request.use_cache = use_cache;
    request.scope = scope;
    request.pictures = std::move(prompt.pictures);
    const std::shared_ptr<TokenStream> stream = engine.submit(std::move(request));
    while (stream->next(std::chrono::hours(1)) == nullptr) continue;
    logits.cached_tokens = stream->start()->cached_tokens;
    return logits;
  }

  ReplyPlan plan_chat(std::span<const Message> messages, const GenerateOptions& options) {
    const TemplateOptions rendering = template_options(options);
    ReplyPlan reply = planner.plan_chat(make_prompt(messages, rendering), rendering, options);
    if (!options.use_cache || reply.truncated_tokens > 0) return reply;
    if (cache.has_recurrent_state()) plan_reuse(reply.request, chat_template, messages, rendering);
    if (options.read_ahead && options.prompt_end == PromptEnd::kNewTurn) {
      reply.on_finished = plan_read_ahead(engine, chat_template, messages, rendering, reply.request, info.context);
    }
    return reply;
  }

  ModelInfo info;
  ThreadChoice threads;
  std::shared_ptr<const LocatedModel> located;
  const ModelFile& file;
  std::unique_ptr<Backend> backend;
  Decoder decoder;
  CoarseHead coarse_head;
  Vision vision;
  MemoryPlan plan;
  PrefixCache cache;
  Tokenizer tokenizer;
  ChatTemplate chat_template;
  ReplyPlanner planner;
  Engine engine;
};

Model::Model(const ModelOptions& given) {
  check_options(given);
  const ModelOptions options = with_folder_defaults(given);
  const ThreadChoice threads = choose_threads(options.threads);
  for (BackendChoice choice = choose_backend(options, threads);; choice = {"cpu"}) {
    // The back end comes first, so that a mistake in the options does not wait for a download.
    ModelInfo info;
    const std::unique_ptr<Backend> backend = make_backend(choice, threads, info);
    const auto located = std::make_shared<LocatedModel>(locate_model(options, threads.value, *backend));
    if (options.yarn) located->file.stretch_context(*options.yarn);
    try {
      parts_ = Parts::with_all_that_fits(options, choice, threads, located);
      return;
    } catch (const Error& error) {
      const bool is_the_cards = error.kind() == ErrorKind::kOutOfMemory || error.kind() == ErrorKind::kUnsupported;
      if (options.backend != "auto" || !backend->accelerator() || !is_the_cards) throw;
      log_notice(fmt::format("using the CPU, because the GPU cannot run this model: {}", error.what()));
    }
  }
}

Model::Model(Model&&) noexcept = default;

Model& Model::operator=(Model&& other) noexcept {
  Model replaced(std::move(other));
  std::swap(parts_, replaced.parts_);
  return *this;
}

Model::~Model() {
  if (parts_) parts_->engine.stop();
}

const ModelInfo& Model::info() const { return parts_->info; }

Reply Model::chat(std::span<const Message> messages, const GenerateOptions& options) {
  return read_to_end(start_chat(messages, options), options.on_delta);
}

Reply Model::complete(std::string_view prompt, const GenerateOptions& options) {
  return complete(tokenize(prompt), options);
}

Reply Model::complete(std::span<const Token> prompt, const GenerateOptions& options) {
  return read_to_end(start_completion(prompt, options), options.on_delta);
}

Generation Model::start_chat(std::span<const Message> messages, const GenerateOptions& options) {
  return Generation(std::make_unique<Generation::Reader>(std::shared_ptr<Engine>(parts_, &parts_->engine),
                                                         parts_->plan_chat(messages, options), options));
}

Generation Model::start_completion(std::span<const Token> prompt, const GenerateOptions& options) {
  return start_completion(prompt, {}, options);
}

Generation Model::start_completion(std::span<const Token> prompt, std::span<const Picture> pictures,
                                   const GenerateOptions& options) {
  ReplyPlan plan = parts_->planner.plan_completion(parts_->make_raw_prompt(prompt, pictures), options);
  return Generation(
      std::make_unique<Generation::Reader>(std::shared_ptr<Engine>(parts_, &parts_->engine), std::move(plan), options));
}

Logits Model::logits(std::span<const Token> tokens, int count, bool use_cache) {
  return parts_->logits({.tokens = {tokens.begin(), tokens.end()}}, count, use_cache);
}

Logits Model::chat_logits(std::span<const Message> messages, int count, const GenerateOptions& options) {
  return parts_->logits(parts_->make_prompt(messages, template_options(options)), count, options.use_cache,
                        cache_scope(options.cache_salt));
}

void Model::require_pictures() const { parts_->vision.require_tower(); }

Picture Model::read_picture(std::string_view file, const PictureOptions& options) const {
  return parts_->vision.read(file, options);
}

std::vector<Token> Model::tokenize(std::string_view text) const { return parts_->tokenizer.encode(text); }

std::string Model::detokenize(std::span<const Token> tokens) const {
  check_token_ids(tokens, parts_->info, "the list to detokenize");
  return parts_->tokenizer.decode(tokens, SpecialTokens::kShow);
}

std::vector<Token> Model::tokenize_chat(std::span<const Message> messages, const GenerateOptions& options) const {
  return parts_->make_prompt(messages, template_options(options)).tokens;
}

std::string_view Model::token_bytes(Token token) const {
  check_token_ids({&token, 1}, parts_->info, "the call of token_bytes");
  return parts_->tokenizer.bytes(token, SpecialTokens::kShow);
}

void Model::finish_head() {
  const Parts& parts = *parts_;
  const bool is_done = parts.coarse_head.bytes() > 0;
  if (is_done || !can_use_coarse_head(parts.info, *parts.located) || !CoarseHead::speeds_up_drafts(parts.file)) return;
  CoarseHead(parts.file, parts.located->converted_file, CoarseHead::Need::kIfItLasts).obtain(parts.threads);
}

Statistics Model::statistics() const {
  Statistics now = parts_->engine.statistics();
  now.device_lost = parts_->backend->is_lost();
  now.model_file_changed = parts_->file.has_changed();
  return now;
}

std::vector<OperationProfile> Model::profile() const { return parts_->backend->profile(); }

Work Model::measure_ceilings() const { return parts_->backend->measure_ceilings(); }

}  // namespace qwick
