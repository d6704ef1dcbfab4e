#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "formats/model_file/model_file.h"
#include "models/feed_forward.h"
#include "models/mixers.h"
#include "models/mtp_head.h"
#include "ops/backend.h"

namespace qwick {

// The forward pass of every supported architecture, on any back end. The file and the back end must outlive it.
class Decoder {
 public:
  enum class Drafts {
    kNone,
    kAllowed,  // with the model's MTP head, if it has one
  };

  Decoder(const ModelFile& file, Backend& backend, int max_rows, Drafts drafts = Drafts::kNone);

  // Advances the batch's sequences and fills its outputs.
  void forward(const Batch& batch) const;

  bool has_mtp() const { return mtp_.has_value(); }
  // The MTP head's guesses, from one token of each sequence: at level 0 its next one, which forward() has not had yet,
  // and after that the last guess. Sequences keep their rows from level to level, so only the last ones may leave.
  void draft(const Batch& batch, int level) const;

  // For outputs that are not to be scored in full. It must outlive the back end.
  void use_coarse_head(const CoarseMatrix& copy) { lm_head_.coarse = backend_.add_coarse(copy); }

  // An upper estimate of the activations and scratch memory of the largest step.
  std::uint64_t working_bytes() const { return working_bytes_; }

 private:
  struct Layer {
    Mixer mixer;
    FeedForward feed_forward;
  };

  void fold_drafts() const;

  Backend& backend_;
  Rows x_{};
  Matrix embed_tokens_{};
  std::vector<Layer> layers_;
  Norm norm_;
  OutputHead lm_head_;
  std::optional<MtpHead> mtp_;
  std::uint64_t working_bytes_ = 0;
};

// The weights that decoding one token reads: the chosen experts only, and no embedding table unless it is the head.
std::uint64_t bytes_per_token(const ModelFile& file);

}  // namespace qwick
