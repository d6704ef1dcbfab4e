#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ops/sampling/sampling.h"
#include "qwick/types.h"

namespace qwick {

inline constexpr int kPageTokens = 32;
constexpr int pages_for(int tokens) { return (tokens + kPageTokens - 1) / kPageTokens; }

using PageId = std::int32_t;  // a page holds the keys and values of 32 tokens, for every attention layer
using SlotId = std::int32_t;  // a slot holds one sequence's recurrent state, for every DeltaNet layer
inline constexpr SlotId kNoSlot = -1;

inline constexpr int kMaxStepDrafts = 32;  // of all sequences together

// An n-gram embedding hashes each token with up to this many before it.
inline constexpr int kMaxEarlierTokens = 7;

// Says how the output head scores a row. Without a coarse copy of the head, all three act as kFull.
enum class Scoring {
  kFull,
  kTwoStage,  // coarsely, and then the best tokens precisely
  kDraft,     // like kTwoStage, but cheaper and less accurate
};

// Time, height and width. Text has all three equal.
using Position = std::array<std::int32_t, 3>;

// One step's work: the tokens of many sequences, laid end to end as rows. Prefill, a chunk of it, decoding and any mix
// of them differ only in these numbers. What the spans point to must last until the step has finished.
struct Batch {
  struct Sequence {
    int first_row = 0;
    int rows = 0;
    int past = 0;                   // tokens already in its pages and its state; at 0 the state starts afresh
    std::span<const PageId> pages;  // enough for past + rows tokens
    SlotId slot = kNoSlot;
    // All rows but the first may be drafts. Their keys and values go into the pages, but they do not change the slot's
    // recurrent state yet. The sequence's next step says in `accepted_drafts` how many of them to commit first, and
    // counts those in `past`. No other step with drafts may run in between. A step with no rows only commits drafts.
    // In a chain, a sequence's only row may be a draft too.
    int drafts = 0;
    int accepted_drafts = 0;
    std::array<Token, kMaxEarlierTokens> earlier{};  // the last of the `past` tokens, the nearest first
  };

  // A row that brings its own embedding, as a patch of a picture does.
  struct Injection {
    int row = 0;
    std::span<const float> embedding;
    std::span<const float> deep_stack;  // one hidden vector to add after each of the first layers; may be empty
  };

  // What the head should give for a row. Any part may be left out.
  struct Output {
    int row = 0;
    Token* token = nullptr;  // sampled by the rule
    SamplingRule rule;
    std::span<float> logits;            // before the rule's adjustments
    std::span<float> hidden;            // after the final norm
    TokenLogprobs* logprobs = nullptr;  // for logprobs->token, which is read after `token` has been written
    Scoring scoring = Scoring::kFull;
    bool* is_draft_right = nullptr;  // whether the sampled token is that of the next row
  };

  // Lets a back end defer a step that only samples drafts, and run it together with the step that verifies them. The
  // drafts then stay on the device, and the outputs get placeholder tokens, which are negative. Later steps of the
  // round may use those as tokens and as a rule's drafts. The spans of a deferred step need not outlive the call.
  struct Deferral {
    double seconds = 0;  // receives the time that the deferred steps took
  };

  std::vector<Token> tokens;
  std::vector<Position> positions;
  std::vector<Sequence> sequences;
  std::vector<Injection> injections;
  std::vector<Output> outputs;
  Deferral* deferral = nullptr;
  // If this is set, the step is part of a chain, and this is its number there, from 0. The back end only starts such a
  // step, and fills its outputs in Backend::collect(). Before that call, the caller may empty outputs that it no longer
  // wants, and may start the chain's next step, so that the GPU never waits for the host. That step names the tokens
  // which this one samples by their placeholders.
  std::optional<int> link;
  // If this is not 0, attention is not causal and appends nothing. Every row attends to this many tokens, which must be
  // in its pages already.
  int visible_tokens = 0;

  int rows() const { return static_cast<int>(tokens.size()); }
  // Two steps of a chain are under way at once, so they take turns with the numbers of their placeholders.
  Token placeholder_of(int output) const { return ~(2 * output + link.value_or(0) % 2); }
  // Returns how many keys in the sequence's pages this step attends to.
  int keys_of(const Sequence& sequence) const { return std::max(visible_tokens, sequence.past + sequence.rows); }
  const Sequence& sequence_of(int row) const {
    return *std::prev(std::ranges::upper_bound(sequences, row, {}, &Sequence::first_row));
  }
  // Returns the index that a row's token has in its sequence.
  int index_of(int row) const { return sequence_of(row).past + row - sequence_of(row).first_row; }

  // Appends a sequence of text, whose rotary positions equal its tokens' indices in the cache.
  void add_text(std::span<const Token> text, int past, std::span<const PageId> pages, SlotId slot) {
    sequences.push_back({rows(), static_cast<int>(text.size()), past, pages, slot});
    for (const Token token : text) {
      tokens.push_back(token);
      positions.push_back({past, past, past});
      ++past;
    }
  }

  // Appends the tokens of `text` from `past` on, and notes those before them.
  void continue_text(std::span<const Token> text, int past, std::span<const PageId> pages, SlotId slot) {
    add_text(text.subspan(past), past, pages, slot);
    std::copy_n(text.rend() - past, std::min(past, kMaxEarlierTokens), sequences.back().earlier.begin());
  }

  // Keeps the capacity, so that the next step allocates nothing.
  void clear() {
    tokens.clear();
    positions.clear();
    sequences.clear();
    injections.clear();
    outputs.clear();
    link.reset();
    visible_tokens = 0;
  }
};

}  // namespace qwick
