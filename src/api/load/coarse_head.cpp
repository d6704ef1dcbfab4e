#include "api/load/coarse_head.h"

#include <utility>

#include "api/devices/backend_choice.h"
#include "base/error.h"
#include "base/log.h"
#include "cache/prefix_cache.h"
#include "models/hidden_sizes.h"

namespace qwick {
namespace {

constexpr int kSmallestVocabulary = 1 << 15;

bool can_keep(const std::filesystem::path& path, const ModelFile& model) {
  try {
    HeadFile::check_room(path, model);
    return true;
  } catch (const Error& error) {
    log_detail(fmt::format("drafts use the full head, since its coarse copy could not be kept: {}", error.what()));
    return false;
  }
}

// On a back end of its own, so that the copy does not depend on the options, and an engine may be running meanwhile.
std::vector<float> measure_on_cpu(const ModelFile& model, const ThreadChoice& threads) {
  ModelInfo unused;
  const std::unique_ptr<Backend> backend = make_backend({"cpu"}, threads, unused);
  const Decoder decoder(model, *backend, kHiddenSizeRows);
  PrefixCache cache(*backend, {.pages = 1, .slots = backend->slot_bytes() > 0 ? 1 : 0});
  const ScratchLease lease(cache, kHiddenSizeRows);
  return measure_hidden_sizes(decoder, model.config(), lease.pages[0], lease.slot);
}

}  // namespace

bool CoarseHead::speeds_up_drafts(const ModelFile& file) {
  return file.config().mtp && file.config().vocabulary_size >= kSmallestVocabulary;
}

CoarseHead::CoarseHead(const ModelFile& file, const std::filesystem::path& converted, Need need)
    : model_(file), path_(HeadFile::path_beside(converted)) {
  if (need == Need::kNone) return;
  file_ = HeadFile::open(path_, model_);
  must_build_ = !file_ && (need == Need::kAlways || can_keep(path_, model_));
}

std::uint64_t CoarseHead::bytes() const {
  const PackedMatrix head = model_.output_head();
  return file_ || must_build_ || built_ ? CoarseMatrix{head.rows, head.columns}.bytes() : 0;
}

const CoarseMatrix* CoarseHead::obtain(const ThreadChoice& threads) {
  if (std::exchange(must_build_, false)) build(threads);
  return file_ ? &file_->copy() : built_ ? &built_->result() : nullptr;
}

void CoarseHead::require_unchanged() const {
  if (file_) file_->require_unchanged();
}

void CoarseHead::build(const ThreadChoice& threads) {
  log_notice("making a coarse copy of the output head, for faster decoding; this is done once");
  std::vector<float> sizes = measure_on_cpu(model_, threads);
  ThreadPool pool(threads.value, threads.placement);
  built_.emplace(model_.output_head(), pool, std::move(sizes));
  try {
    HeadFile::write(path_, model_, built_->result());
  } catch (const Error& error) {
    log_detail(fmt::format("the coarse copy of the output head was not kept: {}", error.what()));
  }
}

}  // namespace qwick
