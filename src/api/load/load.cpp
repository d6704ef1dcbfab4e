#include "api/load/load.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "api/load/assemble.h"
#include "api/load/candidate.h"
#include "api/load/coarse_head.h"
#include "api/load/mnn_settings.h"
#include "api/load/outline.h"
#include "api/load/planner.h"
#include "api/load/spread_report.h"
#include "api/load/whole_graph.h"
#include "base/log.h"
#include "chat/chat_template.h"
#include "qwick/plan.h"
#include "text/jinja/template.h"

namespace qwick {
namespace {

constexpr float kMaxYarn = 64;

void check_options(const ModelOptions& options) {
  if (options.context < 0) {
    fail(ErrorKind::kInvalidArgument, "the context is {}, and must be positive", options.context);
  }
  if (options.yarn && !(*options.yarn >= 1 && *options.yarn <= kMaxYarn)) {
    fail(ErrorKind::kInvalidArgument, "the YaRN factor is {}, and must be from 1 to {}", *options.yarn, kMaxYarn);
  }
  if (options.gpu_count < 1)
    fail(ErrorKind::kInvalidArgument, "gpu_count is {}, and must be at least 1", options.gpu_count);
  if (options.cpu_expert_layers && *options.cpu_expert_layers < 0) {
    fail(ErrorKind::kInvalidArgument, "cpu_expert_layers is {}, and must not be negative", *options.cpu_expert_layers);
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

// vLLM's users ask for tensor parallelism, and should know what they get in its place.
void explain_gpu_count(int wanted, size_t found) {
  if (wanted == 1) return;
  if (found == 1)
    return log_notice(fmt::format("{} devices were asked for, and the model runs on the one that there is", wanted));
  log_notice(
      fmt::format("splitting the layers, and not each tensor, over {} GPUs{}", found,
                  std::cmp_equal(found, wanted) ? "" : fmt::format(" in place of the {} that were asked for", wanted)));
}

// Returns what `use` makes of the first group of devices that does not refuse the model.
template <class Use>
auto with_first_fit_device(const ModelOptions& given, const Use& use) {
  const ModelOptions options = with_folder_defaults(given);
  const ThreadChoice threads = choose_threads(options.threads);
  const std::vector<DeviceGroup> groups = choose_devices(options, threads);
  const auto try_group = [&](const DeviceGroup& group) {
    Candidate candidate(options, threads, group);
    return use(candidate);
  };
  for (const DeviceGroup& group : std::span(groups).first(groups.size() - 1)) {
    try {
      return try_group(group);
    } catch (const DeviceRefusal& refusal) {
      log_notice(fmt::format("using the CPU, because the GPU cannot run this model: {}", refusal.what()));
    }
  }
  return try_group(groups.back());
}

ModelOutline outline_of(const LocatedModel& located, const Capabilities& device, const ModelOptions& options) {
  using enum ModelOutline::CoarseCopy;
  ModelOutline model = {.config = located.file.config(),
                        .sizes = located.file.sizes(),
                        .is_in_file = !located.converted_file.empty(),
                        .is_widened = located.is_widened};
  if (!model.is_in_file) {
    model.coarse_copy = kImpossible;  // Random weights have no file to keep it beside.
  } else if (!options.draft_depth && drafts_gain_from_coarse_head(model.config, device)) {
    model.coarse_copy = CoarseHead::can_be_kept(located.file, located.converted_file) ? kKept : kMadeAtEachStart;
  }
  return model;
}

void name_what_is_not_obeyed(const ModelOptions& options, const ChatSettings& chat, const Capabilities& device) {
  if (const std::vector<std::string>& names = chat.defaults.unsupported; !names.empty()) {
    log_notice(fmt::format("qwick cannot obey these settings in the model's files: {}", fmt::join(names, ", ")));
  }
  if (!options.provider.empty()) log_notice("only ONNX Runtime has providers, so the chosen one does not apply");
  if (needs_8_bit_cache(options.kv_type) && !device.has_8_bit_cache) {
    log_notice("only the CPU back end has an 8-bit cache, so the chosen type does not apply");
  }
  if (options.head == Head::kTwoStage && device.coarse_head == Capabilities::CoarseHead::kIgnored) {
    log_notice("a GPU always uses the full head");
  }
}

size_t count_gpus(const Candidate& candidate) {
  const auto is_gpu = [](const DeviceOffer& offer) { return offer.capabilities.is_gpu(); };
  return std::max<size_t>(1, std::ranges::count_if(candidate.offers(), is_gpu));
}

LoadedModel load_on(Candidate& candidate) {
  const ModelOptions& options = candidate.options();
  LocatedModel located = candidate.locate(Checks::kWhatHasChanged);
  // The free memory may have changed during a download. Random weights have no file and already lie in memory, so
  // measuring again would count them twice.
  if (!located.converted_file.empty()) candidate.measure_memory_again();
  const LoadPlan plan = candidate.plan(outline_of(located, candidate.joint_offer().capabilities, options));
  const std::vector<DeviceOffer>& offers = candidate.offers();
  log_detail(fmt::format("memory: {} ({}) allows a context of {} tokens and a cache of {}",
                         format_bytes(offers[0].budget.value), offers[0].budget.reason, plan.context,
                         format_bytes(plan.cache.bytes)));
  explain_gpu_count(options.gpu_count, count_gpus(candidate));
  const std::string arrangement = describe_spread(plan, offers);
  if (!arrangement.empty()) {
    const MappedFile* mapped = located.file.mapped();
    const std::string speed =
        expect_speed(plan, offers, candidate.threads(), mapped != nullptr ? mapped->file().path() : "").words;
    log_notice(fmt::format("running with {}{}{}", arrangement, speed.empty() ? "" : "; expect ", speed));
  }

  if (options.yarn) located.file.stretch_context(*options.yarn);
  LoadedModel model = blaming_the_device(
      [&] { return assemble(std::move(located), candidate.take_backends(), plan, options, candidate.threads()); });
  const Allowance<int>& threads = candidate.device(plan.placement.devices() - 1).threads;
  model.info.backend = candidate.device(0).backend;
  model.info.threads = threads.value;
  model.info.threads_reason = threads.reason;
  model.info.arrangement = arrangement;
  name_what_is_not_obeyed(options, model.chat, offers[0].capabilities);
  return model;
}

std::uint64_t total_of(const LoadPlan::Share& share) {
  return share.weight_bytes + share.scratch_bytes + share.cache_bytes;
}

// A model that is spread over devices needs all of the first. One that reads the disk can spare half of its cache.
std::uint64_t modest_bytes_of(Candidate& candidate, const ModelOutline& model, const LoadPlan& usual) {
  if (usual.placement.devices() > 1) return candidate.offers()[0].budget.value;
  if (const std::uint64_t experts = usual.placement.expert_cache_bytes; experts > 0) {
    return total_of(usual.shares[0]) + experts - usual.on_host.spare_cache_bytes / 2;
  }
  return total_of(candidate.plan(model, modest_options(candidate.options(), usual.context)).shares[0]);
}

std::vector<DevicePlan> list_shares(const Candidate& candidate, const LoadPlan& plan) {
  const Placement& placement = plan.placement;
  std::vector<DevicePlan> devices;
  for (int index = 0; const LoadPlan::Share& share : plan.shares) {
    const DeviceOffer& offer = candidate.offers()[index];
    const auto layers = std::ranges::equal_range(placement.layers, index);
    devices.push_back({.backend = candidate.device(index++).backend,
                       .kernels = offer.capabilities.kernels,
                       .first_layer = static_cast<int>(layers.begin() - placement.layers.begin()),
                       .layers = static_cast<int>(layers.size()),
                       .weight_bytes = share.weight_bytes,
                       .cache_bytes = share.cache_bytes,
                       .scratch_bytes = share.scratch_bytes,
                       .budget_bytes = offer.budget.value,
                       .budget_reason = offer.budget.reason,
                       .modest_bytes = total_of(share),
                       .is_gpu = offer.capabilities.is_gpu()});
  }
  devices.back().expert_layers = placement.host_expert_layers;
  devices.back().expert_cache_bytes = placement.expert_cache_bytes;
  devices.back().disk_bytes = plan.on_host.disk_bytes;
  return devices;
}

ModelPlan plan_on(Candidate& candidate) {
  const ModelOptions& options = candidate.options();
  OutlinedModel model = outline_model(options, candidate.joint_offer());
  const LoadPlan plan = candidate.plan(model.outline);
  name_what_is_not_obeyed(options, {}, candidate.offers()[0].capabilities);
  explain_gpu_count(options.gpu_count, count_gpus(candidate));
  // A server of several models plans while it runs others, which would spoil the measurement and be slowed by it.
  ExpectedSpeed speed;
  if (!options.is_one_of_several) speed = expect_speed(plan, candidate.offers(), candidate.threads(), model.files);
  ModelPlan result = {.name = model.name,
                      .architecture = model.outline.config.architecture,
                      .weights = model.weights_label,
                      .is_estimate = model.is_estimate,
                      .context = plan.context,
                      .drafts_with_mtp = plan.has_mtp,
                      .two_stage_head = plan.uses_two_stage_head,
                      .max_pixels = plan.pictures.max_tokens * kTokenPixels,
                      .devices = list_shares(candidate, plan),
                      .task = model.outline.config.task,
                      .hidden_size = model.outline.config.hidden_size,
                      .quantization = model.quantization,
                      .arrangement = describe_spread(plan, candidate.offers()),
                      .tokens_per_second = speed.tokens_per_second,
                      .expected_speed = speed.words};
  result.devices[0].modest_bytes = modest_bytes_of(candidate, model.outline, plan);
  if (!model.vocabulary.tokens.empty() && result.task == Task::kGenerate) {
    describe_template(result, std::move(model.vocabulary), model.chat, options);
  }
  return result;
}

}  // namespace

LoadedModel load_model(const ModelOptions& given) {
  check_options(given);
  return on_decoder_or_graph(
      given, [](const ModelOptions& options) { return with_first_fit_device(options, load_on); }, load_whole_graph);
}

LocatedModel locate_and_check(const ModelOptions& options) {
  check_options(options);
  return with_first_fit_device(options, [](Candidate& candidate) { return candidate.locate(Checks::kAll); });
}

void prepare_model(const ModelOptions& given) {
  check_options(given);
  const auto locate = [](Candidate& candidate) { return candidate.locate(Checks::kWhatHasChanged); };
  on_decoder_or_graph(
      given, [&](const ModelOptions& options) { with_first_fit_device(options, locate); }, prepare_whole_graph);
}

void describe_from_files(LoadedModel& model) {
  ModelInfo& info = model.info;
  info.architecture = model.config.architecture;
  info.task = model.config.task;
  info.hidden_size = model.config.hidden_size;
  info.vocabulary_size = model.config.vocabulary_size;
  info.eos_token = model.chat.eos_token;
  if (const std::vector<std::string>& tokens = model.vocabulary.tokens; model.chat.adds_bos) {
    const auto bos = std::ranges::find(tokens, model.chat.bos_token);
    if (bos != tokens.end() && !bos->empty()) info.bos_token_id = static_cast<Token>(bos - tokens.begin());
  }
}

void describe_template(ModelPlan& plan, Vocabulary vocabulary, const ChatSettings& chat, const ModelOptions& options) {
  const Tokenizer tokenizer(std::move(vocabulary));
  const ChatTemplate chat_template(template_source(chat, options), tokenizer);
  plan.can_think = chat_template.can_think();
  plan.thinks_by_default = chat_template.thinks_by_default();
  plan.always_thinks = chat_template.always_thinks();
}

ChatTemplate::Source template_source(const ChatSettings& chat, const ModelOptions& options) {
  return {.jinja = options.chat_template.empty() ? chat.chat_template : options.chat_template,
          .bos_token = chat.bos_token,
          .eos_token = chat.eos_token,
          .system_prompt = chat.defaults.system_prompt,
          .arguments = chat.defaults.template_arguments};
}

ModelPlan plan_model(const ModelOptions& given) {
  check_options(given);
  return on_decoder_or_graph(
      given, [](const ModelOptions& options) { return with_first_fit_device(options, plan_on); }, plan_whole_graph);
}

}  // namespace qwick
