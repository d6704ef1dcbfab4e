#pragma once

#include "models/feed_forward.h"
#include "models/mixers.h"

namespace qwick {

// The multi-token prediction head: from a token and the hidden state that chose it, it guesses the next token.
//
// Its keys and values for that pair lie at the token's own place in the pages. So like all else there they depend only
// on the tokens up to that place, and the prefix cache shares them. The first token of a text has no such pair.
class MtpHead {
 public:
  // What it borrows from the model.
  struct Trunk {
    Matrix embed_tokens{};
    Rows x{};  // after the last layer
    Norm norm;
  };

  MtpHead(const WeightLoader& mtp, MixerBuilder& mixers, Backend& backend, const Trunk& trunk);

  // At the end of each of the model's steps. It costs two small projections, and not the whole layer.
  void follow() const;
  // Takes the place of follow() in a step with no rows.
  void commit_drafts() const;
  // A step of its own. At level 0 it starts from the model's last hidden states, and later from its own.
  void draft(int level, const OutputHead& head) const;

  static constexpr int kRows = 3;  // how many it adds, each as wide as the model

 private:
  Backend& backend_;
  Trunk trunk_;
  MtpInputOp from_trunk_;
  Mixer mixer_;
  FeedForward feed_forward_;
  Norm norm_;
};

}  // namespace qwick
