#include "api/coarse_head.h"

#include "base/error.h"
#include "base/log.h"
#include "models/hidden_sizes.h"

namespace qwick {
namespace {

// Below this a head costs little, and the rows that are scored again would be much of it.
constexpr int kSmallestVocabulary = 1 << 15;

std::string describe(const HeadRecall& recall) {
  return fmt::format(
      "the two-stage head {} its test: the top token at {} of {} positions, and {:.3f}% of the top-20 mass",
      HeadTrial::passes(recall) ? "passed" : "failed", recall.top_tokens, recall.positions, 100 * recall.top_mass);
}

}  // namespace

CoarseHead::CoarseHead(const ModelFile& file, const std::filesystem::path& converted, const Options& options)
    : config_(file.config()),
      head_(file.output_head()),
      path_(HeadFile::path_beside(converted)),
      threads_(options.threads) {
  const bool is_large = head_.rows >= kSmallestVocabulary;
  const bool may_choose = options.head == Head::kAuto && is_large;
  const bool drafts = options.for_drafts != Need::kNone && is_large;
  const bool is_forced = options.head == Head::kTwoStage;
  if (!may_choose && !drafts && !is_forced) return;

  file_ = HeadFile::open(path_, head_);
  if (file_) recall_ = file_->recall();
  if (recall_.positions > 0) log_detail(describe(recall_));
  const bool has_failed = recall_.positions > 0 && !HeadTrial::passes(recall_);
  if (has_failed && !drafts && !is_forced) return;

  if (file_) copy_ = file_->read_copy();
  if (!copy_) recall_ = {};
  must_build_ = !copy_;
  is_urgent_ = is_forced || (drafts && options.for_drafts == Need::kNow);
  is_two_stage_ = is_forced || (may_choose && HeadTrial::passes(recall_));
  if (may_choose && recall_.positions == 0) trial_.emplace(head_.rows);
}

std::uint64_t CoarseHead::bytes() const {
  if (!copy_ && !must_build_) return 0;
  return CoarseMatrix{head_.rows, head_.columns}.bytes() + (has_work() ? HeadTrial::working_bytes(head_.rows) : 0);
}

void CoarseHead::start(const Parts& parts) {
  parts_.emplace(parts);
  const bool would_last = has_work() && can_keep();
  if (parts.context < HeadTrial::kPassageTokens || !would_last) trial_.reset();
  if (!trial_ && !is_urgent_ && !parts.decoder.has_mtp()) must_build_ = false;
  if (copy_) parts.decoder.use_coarse_head(*copy_);
  if (must_build_ && is_urgent_) {
    build([] { return false; });
    keep();
  }
  is_worth_finishing_ = would_last && has_work();
}

bool CoarseHead::can_keep() const {
  try {
    HeadFile::check_room(path_, head_);
    return true;
  } catch (const Error& error) {
    log_detail(fmt::format("the two-stage head is not tested, since the result could not be kept: {}", error.what()));
    return false;
  }
}

bool CoarseHead::work(const std::function<bool()>& interrupted) {
  if (!has_work()) return true;
  if (must_build_ && !build(interrupted)) return false;
  if (trial_) {
    if (!trial_->run(parts_->decoder, parts_->cache, parts_->tokenizer, interrupted)) return false;
    recall_ = trial_->recall();
    trial_.reset();
    log_detail(describe(recall_));
  }
  keep();
  is_worth_finishing_ = false;
  return true;
}

// Drafts use it at once, since they cannot change a reply.
bool CoarseHead::build(const std::function<bool()>& interrupted) {
  if (!builder_) {
    const ScratchLease lease(parts_->cache, kPageTokens);
    auto sizes = measure_hidden_sizes(parts_->decoder, config_, lease.pages[0], lease.slot, interrupted);
    if (!sizes) return false;
    builder_.emplace(head_, std::move(*sizes));
  }
  ThreadPool pool(threads_);
  for (; !builder_->is_done(); builder_->advance(pool)) {
    if (interrupted()) return false;
  }
  must_build_ = false;
  parts_->decoder.use_coarse_head(copy_.emplace(builder_->result()));
  return true;
}

void CoarseHead::keep() const {
  try {
    HeadFile::write(path_, head_, *copy_, recall_);
  } catch (const Error& error) {
    log_detail(fmt::format("the coarse copy of the output head was not kept: {}", error.what()));
  }
}

}  // namespace qwick
