#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>

#include "api/head_trial.h"
#include "formats/model_file.h"
#include "quant/coarse_builder.h"
#include "qwick/model.h"

namespace qwick {

// Decides whether this process uses the two-stage head. It finds the coarse copy, which the MTP head drafts with too,
// or makes it, tests it and keeps it for the next process.
class CoarseHead {
 public:
  enum class Need { kNone, kIfThere, kNow };
  struct Options {
    Head head = Head::kFull;
    Need for_drafts = Need::kNone;
    int threads = 1;
  };
  // What runs the model. They must outlive this object's work.
  struct Parts {
    Decoder& decoder;
    PrefixCache& cache;
    const Tokenizer& tokenizer;
    int context;
  };

  CoarseHead(const ModelFile& file, const std::filesystem::path& converted, const Options& options);

  bool is_two_stage() const { return is_two_stage_; }
  std::uint64_t bytes() const;  // the most that it may take

  // Before the engine starts. Only an explicit wish makes this wait for the copy to be built.
  void start(const Parts& parts);
  // Any thread may ask whether there is work that would serve a later process.
  bool is_worth_finishing() const { return is_worth_finishing_; }
  // An Engine::Chore.
  bool work(const std::function<bool()>& interrupted);

 private:
  bool has_work() const { return must_build_ || trial_; }
  bool can_keep() const;
  bool build(const std::function<bool()>& interrupted);
  void keep() const;

  const ModelConfig& config_;
  PackedMatrix head_;
  std::filesystem::path path_;
  int threads_;
  bool is_two_stage_ = false;
  bool is_urgent_ = false;
  bool must_build_ = false;
  std::atomic<bool> is_worth_finishing_ = false;
  std::optional<Parts> parts_;
  std::optional<HeadFile> file_;
  std::optional<CoarseBuilder> builder_;
  std::optional<CoarseMatrix> copy_;  // in one of those two
  std::optional<HeadTrial> trial_;
  HeadRecall recall_;
};

}  // namespace qwick
