#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/threads/thread_pool.h"
#include "formats/model_file/model_file.h"
#include "models/feed_forward.h"
#include "models/mixers.h"
#include "models/mtp_head.h"
#include "models/ngram_embedding.h"
#include "models/placement.h"
#include "models/residual.h"

namespace qwick {

// The forward pass of every supported architecture, on any back ends. The file and the back ends must outlive it, and
// one thread at a time may use it.
class Decoder {
 public:
  enum class Drafts {
    kNone,
    kAllowed,  // with the model's MTP head, if it has one
  };

  Decoder(const ModelFile& file, std::span<Backend* const> backends, Placement placement, int max_rows, Drafts drafts);
  // Places all of the model on one back end.
  Decoder(const ModelFile& file, Backend& backend, int max_rows, Drafts drafts = Drafts::kNone);

  // Returns an upper estimate of the activations and scratch memory of the largest step, on a device with those shapes.
  static std::uint64_t working_bytes(const ModelConfig& config, const MixerShapes& shapes, int max_rows, Drafts drafts);

  // Advances the batch's sequences and fills its outputs. A batch with no rows only commits accepted drafts.
  void forward(const Batch& batch) const;
  // As Backend::collect().
  void collect(const Batch& batch) const { head_backend().collect(batch); }

  // Any thread may call this.
  ExpertCounts expert_counts() const { return experts_.counts(); }

  bool has_mtp() const { return mtp_.has_value(); }
  // Runs the MTP head on one token of each sequence, to draft the token after it. At level 0 the input is the
  // sequence's newest token, which forward() has not seen yet, and at later levels it is the previous draft. A sequence
  // must keep its row from level to level, so only sequences at the end of the batch may drop out.
  void draft(const Batch& batch, int level) const;

  // Sets the coarse copy that scores the outputs whose Scoring is not kFull. The copy must outlive the back end.
  void use_coarse_head(const CoarseMatrix& copy) { lm_head_.coarse = head_backend().add_coarse(copy); }

 private:
  struct Layer {
    Mixer mixer;
    FeedForward feed_forward;
  };

  Backend& head_backend() const { return residuals_.back().backend; }
  void forward_in_chunks(const Batch& batch) const;
  // Runs one device's part of a step. `states` brings the hidden states from the device before, and takes its own on.
  void forward_on(int device, const Batch& batch, std::span<float> states) const;
  void commit_drafts_on(int device) const;

  Placement placement_;
  size_t width_;
  std::vector<Residual> residuals_;  // on each device up to the head's
  ExpertHomes experts_;
  mutable std::vector<float> in_transit_;
  mutable std::optional<ThreadPool> drivers_;  // a thread for each device, if steps are cut into chunks
  Matrix embed_tokens_{};
  std::vector<Layer> layers_;
  mutable std::optional<NgramEmbedding> ngrams_;
  std::optional<size_t> ngram_layer_;
  Connection to_head_;
  bool has_head_ = false;
  OutputHead lm_head_;
  std::optional<MtpHead> mtp_;
};

}  // namespace qwick
