#pragma once

#include <cstdint>
#include <vector>

#include "formats/model_file.h"
#include "models/feed_forward.h"
#include "models/mixers.h"
#include "ops/backend.h"

namespace qwick {

// The forward pass of every supported architecture, on any back end. The file and the back end must outlive it.
class Decoder {
 public:
  Decoder(const ModelFile& file, Backend& backend, int max_rows);

  // Advances the batch's sequences and fills its outputs.
  void forward(const Batch& batch) const;

  // An upper estimate of the activations and scratch memory of the largest step.
  std::uint64_t working_bytes() const { return working_bytes_; }

 private:
  struct Layer {
    Mixer mixer;
    FeedForward feed_forward;
  };

  Backend& backend_;
  Rows x_{};
  Matrix embed_tokens_{};
  std::vector<Layer> layers_;
  Norm norm_;
  Matrix lm_head_{};
  std::uint64_t working_bytes_ = 0;
};

// The weights that decoding one token reads: the chosen experts only, and no embedding table unless it is the head.
std::uint64_t bytes_per_token(const ModelFile& file);

}  // namespace qwick
