#pragma once

#include <array>
#include <span>

#include "qwick/types.h"
#include "types/token_constraint.h"

namespace qwick {

enum class DraftSource { kContext, kMtp, kConstraint };

// One sequence's draft tokens, and the recent acceptance rate of each kind of draft.
class Drafts {
 public:
  // Looks for the longest earlier passage that ends as `known` does. What followed it can be copied.
  void find_copy(std::span<const Token> known);
  bool has_copy() const { return copy_length_ > 0; }
  // Asks the constraint for up to `most` tokens that it all but forces, as jump-forward decoding does.
  void find_jump(TokenConstraint& constraint, int most);
  int jump_length() const { return jump_length_; }
  // Returns the probability that the draft at `index` is accepted, given that those before it are.
  double chance(DraftSource source, int index) const;

  // Starts a round of `count` drafts. Drafts from the context or from a jump-forward are filled in at once, and the
  // caller fills in those of the MTP head.
  void begin_round(DraftSource source, int count, std::span<const Token> known);
  int count() const { return count_; }
  // The last known token, and then the drafts.
  std::span<Token> round() { return std::span(round_).first(1 + count_); }
  std::span<const Token> round() const { return std::span(round_).first(1 + count_); }
  // Updates the acceptance rates from `tokens`, which now includes the step's results. A copy from the context is
  // judged even if it was not drafted.
  void end_round(std::span<const Token> tokens);

 private:
  struct Record {
    float right = 0;
    float judged = 0;
  };
  // Acceptance rates are kept for copies by the length of their match, and then for MTP drafts by their depth.
  static constexpr int kCopyKinds = 7, kKinds = kCopyKinds + 3;

  int kind_of(DraftSource source, int index) const;
  void judge(DraftSource source, std::span<const Token> guesses, std::span<const Token> truth);

  std::array<Record, kKinds> records_{};
  int known_ = 0;
  int copy_start_ = 0;
  int copy_length_ = 0;  // the length of the match that ends at copy_start_
  std::array<Token, kMaxDraftDepth> jump_{};
  int jump_length_ = 0;
  DraftSource source_ = DraftSource::kContext;
  int count_ = 0;
  std::array<Token, 1 + kMaxDraftDepth> round_{};
};

}  // namespace qwick
