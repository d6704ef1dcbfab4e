#include "api/pipeline.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "api/load/load.h"
#include "api/request/conversation_reuse.h"
#include "api/request/make_request.h"
#include "base/error.h"
#include "base/os/paths.h"
#include "chat/infill.h"
#include "chat/picture_tokens.h"
#include "types/task.h"

namespace qwick {

Pipeline::Pipeline(LoadedModel model, const ModelOptions& options)
    : model_(std::move(model)),
      vision_(model_.pictures),
      tokenizer_(std::move(model_.vocabulary)),
      chat_template_(template_source(model_.chat, options), tokenizer_),
      planner_(model_.info, model_.config, model_.chat, tokenizer_, chat_template_),
      engine_([&runner = *model_.runner](const Batch& batch) { runner.forward(batch); }, *model_.cache,
              engine_options(options)) {
  ModelInfo& info = model_.info;
  if (info.task != Task::kGenerate) {
    pooler_.emplace(model_, tokenizer_, vision_, engine_);
    return;
  }
  info.can_think = chat_template_.can_think();
  info.thinks_by_default = chat_template_.thinks_by_default();
  info.always_thinks = chat_template_.always_thinks();
  info.takes_content_parts = chat_template_.takes_content_parts();
  info.has_reasoning_levels = chat_template_.has_reasoning_levels();
}

Engine::Options Pipeline::engine_options(const ModelOptions& options) {
  Runner& runner = *model_.runner;
  Engine::Options result = {.limits = {model_.step_rows, options.max_sequences, model_.steps_have_fixed_cost},
                            .encoder = runner.encoder(),
                            .cpus = model_.engine_cpus};
  if (info().task != Task::kGenerate && !model_.cache->has_recurrent_state())
    result.limits.sequences = Pooler::sequences_for(model_.step_rows);
  result.limits.may_chain = runner.may_chain_steps();
  result.collect = [&runner](const Batch& batch) { runner.collect(batch); };
  if (options.is_one_of_several) {
    static TimeSharing cores;
    result.cores = &cores;
  }
  if (!options.cache_folder.empty()) {
    result.cache_file.emplace(to_path(options.cache_folder), options.cache_folder_bytes, model_.cache_identity);
  }
  if (model_.allows_drafts) result.speculation.depth = options.draft_depth;
  if (model_.info.drafts_with_mtp) {
    result.speculation.draft = [&runner](const Batch& batch, int level) { runner.draft(batch, level); };
    result.speculation.may_defer = runner.may_defer_drafts();
  }
  return result;
}

void Pipeline::require(Task task) const { require_task(info().name, info().task, task); }

Pooler& Pipeline::pooler_for(Task task) {
  require(task);
  QWICK_ASSERT(pooler_.has_value());
  return *pooler_;
}

Prompt Pipeline::make_prompt(std::span<const Message> messages, const TemplateOptions& rendering) const {
  require(Task::kGenerate);
  vision_.check(messages);
  return chat_template_.make_prompt(messages, rendering);
}

ReplyPlan Pipeline::plan_chat(std::span<const Message> messages, const GenerateOptions& options) {
  const TemplateOptions rendering = template_options(options);
  ReplyPlan reply = planner_.plan_chat(make_prompt(messages, rendering), rendering, options);
  if (!options.use_cache || reply.truncated_tokens > 0) return reply;
  if (model_.cache->has_recurrent_state()) plan_reuse(reply.request, chat_template_, messages, rendering);
  if (options.read_ahead && options.prompt_end == PromptEnd::kNewTurn) {
    reply.on_finished = plan_read_ahead(engine_, chat_template_, messages, rendering, reply.request, info().context);
  }
  return reply;
}

ReplyPlan Pipeline::plan_completion(std::span<const Token> tokens, std::span<const Picture> pictures,
                                    const GenerateOptions& options) {
  require(Task::kGenerate);
  const std::array<Message, 1> holder = {{{.role = "user", .pictures = {pictures.begin(), pictures.end()}}}};
  vision_.check(holder);
  if (std::ranges::any_of(pictures, [](const Picture& picture) { return !picture.pixels; })) {
    fail(ErrorKind::kInvalidArgument, "a picture has no pixels; read_picture() makes one");
  }
  Prompt prompt = {.tokens = expand_pictures({tokens.begin(), tokens.end()}, holder, tokenizer_)};
  prompt.pictures = place_pictures(prompt.tokens, holder, tokenizer_);
  ReplyPlan reply = planner_.plan_completion(std::move(prompt), options);
  Request& request = reply.request;
  if (const std::optional<InfillLayout> infill = find_infill(request.prompt, tokenizer_)) {
    if (!options.ignore_eos) std::ranges::copy(infill->end_tokens, std::back_inserter(request.stop_tokens));
    if (model_.cache->has_recurrent_state() && infill->stable_tokens > 0) {
      request.branch_points = {infill->stable_tokens};
      request.lasting_tokens = infill->stable_tokens;
    }
  }
  return reply;
}

Logits Pipeline::logits(Prompt prompt, int count, bool use_cache, CacheScope scope) {
  require(Task::kGenerate);
  Logits logits;
  Request request = make_logits_request(prompt.tokens, count, info(), logits.values);
  request.use_cache = use_cache;
  request.scope = scope;
  request.pictures = std::move(prompt.pictures);
  const std::shared_ptr<TokenStream> stream = engine_.submit(std::move(request));
  while (stream->next(std::chrono::hours(1)) == nullptr) continue;
  logits.cached_tokens = stream->start()->cached_tokens;
  return logits;
}

}  // namespace qwick
