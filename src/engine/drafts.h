#pragma once

#include <array>
#include <span>

#include "qwick/types.h"
#include "types/token_constraint.h"

namespace qwick {

enum class DraftSource { kContext, kMtp, kConstraint };

// One sequence's guesses at its next tokens, and how often each kind has been right of late.
class Drafts {
 public:
  // Looks for the longest earlier passage that ends as `known` does. What followed it can be copied.
  void find_copy(std::span<const Token> known);
  bool has_copy() const { return copy_length_ > 0; }
  // Asks the constraint for up to so many tokens that it all but forces, as jump-forward decoding does.
  void find_jump(TokenConstraint& constraint, int most);
  int jump_length() const { return jump_length_; }
  // That a draft is right, if those before it are.
  double chance(DraftSource source, int index) const;

  // A copy or a jump is made at once. The MTP head's tokens are for the caller to fill in.
  void begin_round(DraftSource source, int count, std::span<const Token> known);
  int count() const { return count_; }
  // The last known token, and then the drafts.
  std::span<Token> round() { return std::span(round_).first(1 + count_); }
  std::span<const Token> round() const { return std::span(round_).first(1 + count_); }
  // `tokens` has grown by what the step gave. A copy is judged even if it was not used.
  void end_round(std::span<const Token> tokens);

 private:
  struct Record {
    float right = 0;
    float judged = 0;
  };
  // Copies by the length of their match, and then the MTP head's drafts by their depth.
  static constexpr int kCopyKinds = 7, kKinds = kCopyKinds + 3;

  int kind_of(DraftSource source, int index) const;
  void judge(DraftSource source, std::span<const Token> guesses, std::span<const Token> truth);

  std::array<Record, kKinds> records_{};
  int known_ = 0;
  int copy_start_ = 0;
  int copy_length_ = 0;  // of the match before it
  std::array<Token, kMaxDraftDepth> jump_{};
  int jump_length_ = 0;
  DraftSource source_ = DraftSource::kContext;
  int count_ = 0;
  std::array<Token, 1 + kMaxDraftDepth> round_{};
};

}  // namespace qwick
