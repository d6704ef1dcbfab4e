#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/request/vision.h"
#include "base/os/affinity.h"
#include "cache/prefix_cache.h"
#include "formats/model/chat_settings.h"
#include "formats/model/config.h"
#include "ops/picture_encoder.h"
#include "qwick/model.h"
#include "types/vocabulary.h"

namespace qwick {

// Whatever computes a model's steps. Ours is the decoder on its back ends, but another could hand whole steps to a
// runtime of its own. Only the first two functions are required, and one thread at a time calls the first seven.
class Runner {
 public:
  virtual ~Runner() = default;

  // As Decoder::forward().
  virtual void forward(const Batch& batch) = 0;
  virtual CacheMemory& memory() = 0;

  // As Decoder::draft(). It is called only if ModelInfo::drafts_with_mtp is set.
  virtual void draft(const Batch& /*batch*/, int /*level*/) {}
  // Returns whether forward() accepts the placeholder tokens of a deferred draft step: see Batch::Deferral.
  virtual bool may_defer_drafts() const { return false; }
  // Returns whether forward() accepts the steps of a chain, which collect() then completes: see Batch::link.
  virtual bool may_chain_steps() const { return false; }
  virtual void collect(const Batch& /*batch*/) {}
  virtual PictureEncoder* encoder() { return nullptr; }

  // These are behind the functions of Model that have the same names.
  virtual void add_to_statistics(Statistics& /*statistics*/) const {}
  virtual std::vector<OperationProfile> profile() const { return {}; }
  virtual Work measure_ceilings() const { return {}; }
  virtual void finish_head() const {}
  virtual void finish_loading() const {}
};

// A runner, with all else that it takes to serve its model.
struct LoadedModel {
  ModelInfo info;  // without the fields that come from the chat template
  ModelConfig config;
  Vocabulary vocabulary;
  ChatSettings chat;
  PictureLimits pictures;
  std::vector<float> score_weights;  // of a reranker
  std::unique_ptr<Runner> runner;
  std::unique_ptr<PrefixCache> cache;  // in the runner's memory
  int step_rows = 0;
  bool steps_have_fixed_cost = false;  // as in StepLimits
  bool allows_drafts = false;
  CpuList engine_cpus;               // where the engine's thread should run; empty for anywhere
  std::uint64_t cache_identity = 0;  // as cache_identity() gives it, if the cache is to be kept on disk
};

}  // namespace qwick
