#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "cache/prefix_cache.h"
#include "engine/drafts.h"
#include "engine/request.h"
#include "engine/token_stream.h"
#include "ops/batch.h"
#include "ops/picture_encoder.h"

namespace qwick {

// Runs a step: see Decoder::forward().
using Forward = std::function<void(const Batch&)>;

// A request on its way through the engine. Prefill, a chunk of it and decoding all compute tokens that are known and
// not yet in the lease. With max_tokens of 0, it ends when the prompt has been computed.
class Sequence {
 public:
  // `fold` is given only steps with no rows.
  Sequence(Request request, std::shared_ptr<TokenStream> stream, PrefixCache& cache, Statistics& statistics,
           const Forward& fold, const PictureEncoder* encoder);
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  ~Sequence() { cache_.release(lease_); }

  // The times on the scheduler's clock by which sequences take turns.
  struct Turns {
    std::int64_t waiting_since = 0;
    std::int64_t started = 0;
    std::int64_t client_served = 0;  // when a sequence of its client last started, or else when the client came
    std::int64_t group_served = 0;
    std::int64_t picture_served = 0;
    int times_overtaken = 0;  // while it was waiting for memory
  };

  Turns& turns() { return turns_; }
  const Turns& turns() const { return turns_; }
  bool has_client_of(const Sequence& other) const { return request_.client == other.request_.client; }
  bool has_group_of(const Sequence& other) const {
    return has_client_of(other) && request_.group == other.request_.group;
  }
  int known_tokens() const { return static_cast<int>(tokens_.size()); }
  // Whether it has got far enough since it last started to be worth what that start had to compute again.
  bool has_had_its_turn() const;
  // Whether it has also written so much since then that its reply may well be endless.
  bool has_had_a_long_turn() const { return generated() >= end_of_long_turn_; }

  TokenStream& stream() const { return *stream_; }
  bool is_running() const { return is_running_; }
  int pending_tokens() const { return static_cast<int>(tokens_.size()) - lease_.length; }
  bool is_decoding() const { return is_running_ && pending_tokens() == 1 && generated() > 0; }
  int scheduled_rows() const { return scheduled_rows_; }

  PrefixCache::Match find_in_cache() const;
  // Whether a running sequence is about to compute enough of this one's start. It is then asked to leave it in the
  // cache.
  bool should_wait_for(Sequence& leader, const PrefixCache::Match& match);
  // Takes what the cache has, and memory for the rest of the known tokens. False if there is not enough.
  bool start(const PrefixCache::Match& match);
  bool make_room() { return cache_.make_room(lease_, pending_tokens()); }
  // Gives up its memory, leaving its work in the cache for as long as there is room. It can start again later.
  void set_aside();
  // The same, for good.
  void finish();

  // Its constraint may need more work before the next token can be drawn, and it then sits steps out.
  bool awaits_constraint() const { return request_.constraint && !request_.constraint->is_ready(); }
  // Does a slice of that work. Returns whether the request has failed.
  bool work_on_constraint();

  // The picture that its next token belongs to, if it is running.
  const Pixels* picture_at_hand() const;
  void count_encoding(const TokenStream::Encoding& encoding);

  // Until it gives a token, or reaches what another is waiting for.
  int tokens_to_go() const { return awaited_ > lease_.length ? awaited_ - lease_.length : pending_tokens(); }
  // How many more rows the next step could compute.
  int rows_wanted() const;
  // Takes up to so many rows of the next step, and returns how many.
  int take_rows(int most);

  // For a sequence that is decoding, in this order. The first returns how many drafts it could use, and the second
  // how many it has taken on.
  int prepare_drafts();
  const Drafts& drafts() const { return drafts_; }
  int take_draft_rows(DraftSource source, int count);
  void ask_for_draft(Batch& batch, int level);

  void add_to(Batch& batch);
  // Call once that step has run. Returns whether the request is finished.
  bool commit();

 private:
  int prompt_length() const { return static_cast<int>(request_.prompt.size()); }
  int generated() const { return static_cast<int>(tokens_.size()) - prompt_length(); }
  int first_row_with_output() const;
  int reuse_limit() const;
  int first_token_to_encode() const;
  void fold_drafts();
  void add_pictures(Batch& batch, int past) const;
  int promise_snapshot_near(int length);
  void add_prompt_outputs(Batch& batch, int end);
  void add_rows(Batch& batch, std::span<const Token> tokens, int past) const;
  TokenRestriction constraints_restriction() const;
  void fix_restriction();
  std::shared_ptr<const TokenMask> mask_after(int drafts) const;
  bool was_foreseen(size_t drafts) const;
  SamplingRule rule_after(int drafts);
  bool accept_round();
  bool accept_token(const TokenLogprobs& sampled);

  Request request_;
  std::shared_ptr<TokenStream> stream_;
  PrefixCache& cache_;
  Statistics& statistics_;
  const Forward& fold_;
  const PictureEncoder* encoder_;
  PenaltyTracker penalties_;
  std::vector<Token> tokens_;  // as cache_keys() gives them
  Lease lease_;
  std::vector<int> snapshots_;  // lengths at which to save the recurrent state, in order
  // The constraint's for this step, with its bans at the start of banned_. The drafts are sampled under it too.
  TokenRestriction restriction_;
  std::vector<Token> banned_;
  std::array<std::shared_ptr<const TokenMask>, 1 + kMaxDraftDepth> masks_;  // which alone differ from row to row
  Turns turns_;
  Drafts drafts_;
  DraftCounts draft_counts_;
  int unfolded_drafts_ = 0;  // accepted, and part of the lease's length, but not yet of its slot
  bool is_running_ = false;
  bool has_started_ = false;
  bool has_waited_ = false;
  int awaited_ = 0;
  int most_computed_ = 0;     // rows before this have given their outputs, even if they must be computed again
  int end_of_turn_ = 0;       // the length that has_had_its_turn() waits for
  int end_of_long_turn_ = 0;  // in tokens of the reply
  int scheduled_rows_ = 0;
  std::array<TokenLogprobs, 1 + kMaxDraftDepth> sampled_;
  std::array<bool, kMaxDraftDepth> is_draft_right_{};
};

}  // namespace qwick
