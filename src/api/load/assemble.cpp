#include "api/load/assemble.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "api/devices/adapters.h"
#include "api/devices/device_record.h"
#include "api/load/cache_identity.h"
#include "api/load/coarse_head.h"
#include "api/load/load.h"
#include "api/load/weight_copier.h"
#include "base/log.h"
#include "cache/joined_memory.h"
#include "models/vision_tower.h"
#include "qwick/diagnostics.h"

namespace qwick {
namespace {

using Backends = std::vector<std::unique_ptr<Backend>>;

template <class Interface>
std::vector<Interface*> pointers_to(const Backends& backends) {
  std::vector<Interface*> pointers(backends.size());
  std::ranges::transform(backends, pointers.begin(), [](const auto& backend) { return backend.get(); });
  return pointers;
}

class DecoderRunner final : public Runner {
 public:
  DecoderRunner(LocatedModel located, Backends backends, const LoadPlan& plan, ThreadChoice threads,
                const StoreOptions& store)
      : file_(std::move(located.file)),
        converted_file_(std::move(located.converted_file)),
        threads_(std::move(threads)),
        backends_(std::move(backends)),
        head_backend_(*backends_[plan.placement.head]),
        decoder_(file_, pointers_to<Backend>(backends_), plan.placement, plan.step_rows, plan.drafts),
        memory_(pointers_to<CacheMemory>(backends_)),
        answers_depend_on_coarse_head_(plan.uses_two_stage_head) {
    if (plan.pictures.max_tokens > 0) tower_.emplace(file_, *backends_[0], plan.pictures.max_tokens);
    if (plan.has_coarse_head) decoder_.use_coarse_head(coarse_head_.emplace(file_, converted_file_, threads_).matrix());
    if (plan.copies_weights && has_huge_pages()) {
      const LoadPlan::Share& share = plan.shares[0];
      copier_ = std::make_unique<WeightCopier>(file_, plan.has_mtp, share.weight_bytes + share.scratch_bytes);
    }
    if (plan.waits_for_host_memory) tuning_record_ = decoding_record(store);
  }

  // The first check keeps the kernels from reading a file that has changed, and the second detects a change during the
  // step.
  void forward(const Batch& batch) override {
    file_.require_unchanged();
    if (tuning_record_ && (!copier_ || copier_->is_finished())) tune(*std::exchange(tuning_record_, std::nullopt));
    if (copier_) copier_->note_step(!batch.outputs.empty());
    decoder_.forward(batch);
    file_.require_unchanged();
    if (answers_depend_on_coarse_head_) coarse_head_->require_unchanged();
  }

  void draft(const Batch& batch, int level) override {
    file_.require_unchanged();
    decoder_.draft(batch, level);
  }

  CacheMemory& memory() override { return memory_; }
  // A placeholder token means something only to the device that produced it, and the host hashes the n-grams.
  bool may_defer_drafts() const override { return backends_.size() == 1 && !file_.config().ngrams; }
  bool may_chain_steps() const override { return may_defer_drafts() && head_backend_.capabilities().chains_steps; }
  void collect(const Batch& batch) override { decoder_.collect(batch); }
  PictureEncoder* encoder() override { return tower_ ? &*tower_ : nullptr; }

  void add_to_statistics(Statistics& statistics) const override {
    statistics.device_lost = std::ranges::any_of(backends_, &Backend::is_lost);
    statistics.model_file_changed = file_.has_changed();
    statistics.experts = decoder_.expert_counts();
  }
  std::vector<OperationProfile> profile() const override { return head_backend_.profile(); }
  Work measure_ceilings() const override { return head_backend_.measure_ceilings(); }

  void finish_head() const override {
    const bool is_wanted = !coarse_head_ && !converted_file_.empty() &&
                           drafts_gain_from_coarse_head(file_.config(), head_backend_.capabilities());
    if (is_wanted && CoarseHead::can_be_kept(file_, converted_file_)) {
      const CoarseHead left_in_the_store(file_, converted_file_, threads_);
    }
  }

  void finish_loading() const override {
    if (copier_) copier_->finish();
  }

 private:
  // The best way to decode depends on the machine, on how much a step reads, and on the pages that it reads from.
  DeviceRecord decoding_record(const StoreOptions& store) const {
    const std::string conditions =
        fmt::format("{} {} {} {} {} {} {}", version(), describe_processor(), head_backend_.capabilities().kernels,
                    threads_.value, threads_.reason, file_.sizes().per_token, copier_ != nullptr);
    return {devices_folder(store), "decoding", conditions, conditions};
  }

  void tune(const DeviceRecord& record) {
    const std::optional<std::string> remembered = record.read();
    if (remembered) log_detail("decoding on " + *remembered + ", as measured before");
    head_backend_.tune(remembered.value_or(""), [=](std::string_view result) {
      log_detail(fmt::format("decoding on {}, as measured now", result));
      record.write(result);
    });
  }

  // Each member may refer to those before it.
  ModelFile file_;
  std::filesystem::path converted_file_;
  ThreadChoice threads_;
  std::optional<CoarseHead> coarse_head_;
  Backends backends_;
  Backend& head_backend_;
  Decoder decoder_;
  std::optional<VisionTower> tower_;
  JoinedMemory memory_;
  bool answers_depend_on_coarse_head_;
  std::unique_ptr<WeightCopier> copier_;
  std::optional<DeviceRecord> tuning_record_;  // until the tuning has begun
};

std::string why_no_tower(const ModelFile& file) {
  if (!can_have_tower(file.config())) return "it reads only text; Qwen3-VL, and Qwen3.5 and later, take them";
  if (file.weights_label().starts_with("gguf")) {
    return "it has no vision tower; put its mmproj file beside the GGUF (as mmproj-MODEL-F16.gguf if the folder holds "
           "other models), or pull the model again";
  }
  if (file.weights_label() == "mnn") return "it has no vision tower; put visual.mnn in its folder, or pull it again";
  return "these files have no vision tower that qwick can read; pull or convert the original model";
}

PictureLimits picture_limits(const ModelFile& file, const LoadPlan::Pictures& pictures, const ModelOptions& options) {
  if (options.max_pixels == 0) return {.why_none = "it was loaded with pictures switched off"};
  if (!file.config().vision) return {.why_none = why_no_tower(file)};
  if (pictures.max_tokens == 0) {
    return {.why_none = fmt::format("the memory budget has no room for the {} that they need; allow more memory, or "
                                    "give --max-pixels to shorten the context for them",
                                    format_bytes(pictures.bytes))};
  }
  constexpr int kLeastPooledPixels = 4 * kTokenPixels;
  return {.min_pixels = file.config().task == Task::kGenerate ? file.config().vision->min_pixels : kLeastPooledPixels,
          .max_pixels = pictures.max_tokens * kTokenPixels,
          .max_held_bytes = pictures.max_held_bytes};
}

void try_a_step(LoadedModel& model) {
  const ScratchLease lease(*model.cache, 2);
  Batch batch;
  batch.add_text(std::array<Token, 1>{}, 0, lease.pages, lease.slot);
  model.runner->forward(batch);
  if (!model.info.drafts_with_mtp) return;
  batch.clear();
  batch.add_text(std::array<Token, 1>{}, 1, lease.pages, lease.slot);
  model.runner->draft(batch, 0);
}

}  // namespace

LoadedModel assemble(LocatedModel located, Backends backends, const LoadPlan& plan, const ModelOptions& options,
                     const ThreadChoice& threads) {
  const ModelFile& file = located.file;
  LoadedModel model = {
      .config = file.config(),
      .vocabulary = file.read_vocabulary(),
      .chat = located.chat,
      .pictures = picture_limits(file, plan.pictures, options),
      .step_rows = plan.step_rows,
      .steps_have_fixed_cost = plan.placement.expert_cache_bytes > 0 || plan.placement.host_expert_layers > 0,
      .allows_drafts = plan.drafts == Decoder::Drafts::kAllowed,
      .engine_cpus = threads.placement.cpus_of(0)};
  describe_from_files(model);
  ModelInfo& info = model.info;
  info.name = located.name;
  info.weights = file.weights_label();
  if (info.task == Task::kRerank) std::ranges::copy(file.vector(kScoreTensor), std::back_inserter(model.score_weights));
  info.context = plan.context;
  info.weight_bytes = file.sizes().decoder();
  info.bytes_per_token = file.sizes().per_token;
  info.two_stage_head = plan.uses_two_stage_head;
  info.drafts_with_mtp = plan.has_mtp;
  info.max_pixels = model.pictures.max_pixels;
  info.fingerprint = file.identity();
  for (const std::unique_ptr<Backend>& backend : backends) {
    info.kernels += (info.kernels.empty() ? "" : " + ") + backend->capabilities().kernels;
    info.is_on_gpu |= backend->capabilities().is_gpu();
    info.rounds_coarsely |= backend->capabilities().rounding > Capabilities().rounding;
  }
  // The order of the bytes in a page or a slot depends on which device has which layers.
  const std::string description = fmt::format("{} {} {} {} {}", version(), located.converted_file.filename(),
                                              file.identity(), info.kernels, fmt::join(plan.placement.layers, ""));

  model.runner = std::make_unique<DecoderRunner>(std::move(located), std::move(backends), plan, threads, options.store);
  model.cache = std::make_unique<PrefixCache>(model.runner->memory(), plan.cache);
  if (info.is_on_gpu) try_a_step(model);
  if (!options.cache_folder.empty()) model.cache_identity = cache_identity(description, model);
  return model;
}

}  // namespace qwick
