#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cache/prefix_cache.h"
#include "engine/drafts.h"
#include "engine/request.h"
#include "engine/sampling_rules.h"
#include "engine/token_stream.h"
#include "engine/turns.h"
#include "ops/batch.h"
#include "ops/picture_encoder.h"

namespace qwick {

// Runs a step: see Decoder::forward().
using Forward = std::function<void(const Batch&)>;

// A request on its way through the engine. Prefill, a chunk of it and decoding all compute tokens that are known and
// not yet in the lease.
class Sequence {
 public:
  // It runs `forward` only for a step with no rows, to commit its accepted drafts when it will have no next step.
  Sequence(Request request, std::shared_ptr<TokenStream> stream, PrefixCache& cache, Statistics& statistics,
           const Forward& forward, const PictureEncoder* encoder);
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  ~Sequence() { cache_.release(lease_); }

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
  // The length of this one's start that a running sequence is about to compute, if that is enough to be waited for.
  std::optional<int> length_worth_waiting_for(const Sequence& leader, const PrefixCache::Match& match) const;
  // Asks the leader to hurry to that length, and to leave it in the cache.
  void wait_for(Sequence& leader, int length);
  // Takes what the cache has, and memory for the rest of the known tokens. False if there is not enough.
  bool start(const PrefixCache::Match& match);
  bool make_room() { return cache_.make_room(lease_, pending_tokens()); }
  // Gives up its memory, leaving its work in the cache for as long as there is room. It can start again later.
  void preempt();
  // The same, for good.
  void finish();

  // Its constraint may need more work before the next token can be drawn, and it then sits steps out.
  bool awaits_constraint() const { return rules_.awaits_constraint(); }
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
  bool is_read_ahead() const { return request_.kind == Request::Kind::kReadAhead; }
  int snapshot_near(int length) const;
  void announce_start(const PrefixCache::Match& match);
  void commit_drafts();
  void add_prompt_outputs(Batch& batch, int end);
  void add_rows(Batch& batch, std::span<const Token> tokens, int past) const;
  SamplingRule rule_after(int drafts) { return rules_.rule_after(drafts_.round().subspan(1, drafts)); }
  bool accept_round();
  bool accept_token(const TokenLogprobs& sampled);

  Request request_;
  std::shared_ptr<TokenStream> stream_;
  PrefixCache& cache_;
  Statistics& statistics_;
  const Forward& forward_;
  const PictureEncoder* encoder_;
  SamplingRules rules_;
  std::vector<Token> tokens_;  // as cache_keys() gives them
  Lease lease_;
  std::vector<int> snapshots_;  // lengths at which to save the recurrent state, in order
  Turns turns_;
  Drafts drafts_;
  DraftCounts draft_counts_;
  int uncommitted_drafts_ = 0;  // accepted, and part of the lease's length, but not yet of its slot
  bool is_running_ = false;
  bool has_started_ = false;
  bool has_waited_ = false;
  int awaited_ = 0;           // the length that another sequence is waiting for
  int most_computed_ = 0;     // rows before this have given their outputs, even if they must be computed again
  int end_of_turn_ = 0;       // the length that has_had_its_turn() waits for
  int end_of_long_turn_ = 0;  // in tokens of the reply
  int scheduled_rows_ = 0;
  std::array<TokenLogprobs, 1 + kMaxDraftDepth> sampled_;
  std::array<bool, kMaxDraftDepth> is_draft_right_{};
};

}  // namespace qwick
