#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cache/prefix_cache.h"
#include "engine/drafts.h"
#include "engine/queue_state.h"
#include "engine/request.h"
#include "engine/sampling_rules.h"
#include "engine/token_stream.h"
#include "ops/batch.h"
#include "ops/picture_encoder.h"

namespace qwick {

// Runs a step: see Decoder::forward().
using Forward = std::function<void(const Batch&)>;

// A request on its way through the engine. Prefill, chunked prefill and decoding are all the same operation: they
// compute the tokens that are known but not yet in the lease.
class Sequence {
 public:
  // It runs `forward` only for a step with no rows, to commit its accepted drafts when it will have no next step.
  Sequence(Request request, std::shared_ptr<TokenStream> stream, PrefixCache& cache, Statistics& statistics,
           const Forward& forward, const PictureEncoder* encoder, int snapshot_stride = 1);
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  ~Sequence() { cache_.release(lease_); }

  QueueState& queue_state() { return queue_state_; }
  const QueueState& queue_state() const { return queue_state_; }
  bool has_client_of(const Sequence& other) const { return request_.client == other.request_.client; }
  bool has_group_of(const Sequence& other) const {
    return has_client_of(other) && request_.group == other.request_.group;
  }
  int known_tokens() const { return static_cast<int>(tokens_.size()); }
  // Returns whether the sequence has made enough progress since it last started to justify what that start recomputed.
  bool has_used_time_slice() const;
  // Returns whether it has generated so many tokens since it last started that its reply may well be endless.
  bool has_used_decode_slice() const { return generated() >= decode_slice_end_; }

  TokenStream& stream() const { return *stream_; }
  bool is_running() const { return is_running_; }
  int pending_tokens() const { return static_cast<int>(tokens_.size()) - lease_.length; }
  bool is_decoding() const { return is_running_ && pending_tokens() == 1 && generated() > 0; }
  int scheduled_rows() const { return scheduled_rows_; }

  PrefixCache::Match find_in_cache() const;
  // Returns the length of the common prefix that the running `leader` is about to compute, if that prefix is long
  // enough to be worth waiting for.
  std::optional<int> length_worth_waiting_for(const Sequence& leader, const PrefixCache::Match& match) const;
  // Asks the leader to hurry to that length, and to leave it in the cache.
  void wait_for(Sequence& leader, int length);
  // Takes the cached prefix, and memory for the rest of the known tokens. Returns false if there is not enough memory.
  bool start(const PrefixCache::Match& match);
  bool make_room() { return cache_.make_room(lease_, pending_tokens()); }
  // Gives up its memory, leaving its work in the cache for as long as there is room. It can start again later.
  void preempt();
  // Ends the sequence for good. Like preempt(), it gives up its memory and leaves its work in the cache.
  void finish();

  // Its constraint may need more work before the next token can be sampled. The sequence is left out of steps until
  // then.
  bool awaits_constraint() const { return rules_.awaits_constraint(); }
  // Does a slice of the constraint's work. Returns whether the request has failed.
  bool work_on_constraint();

  // Returns the picture that its next token belongs to, if it is running.
  const Pixels* current_picture() const;
  void count_encoding(const TokenStream::Encoding& encoding);

  // Returns how many tokens it must compute before it samples one, or before it reaches the length that another
  // sequence is waiting for.
  int tokens_to_go() const { return awaited_ > lease_.length ? awaited_ - lease_.length : pending_tokens(); }
  // Returns how many more rows the next step could compute.
  int rows_wanted() const;
  // Takes up to `most` rows of the next step, and returns how many it took.
  int take_rows(int most);

  // A decoding sequence gets these calls in this order. prepare_drafts() returns how many drafts it could use, and
  // take_draft_rows() returns how many it has taken.
  int prepare_drafts();
  const Drafts& drafts() const { return drafts_; }
  int take_draft_rows(DraftSource source, int count);
  void ask_for_draft(Batch& batch, int level);

  void add_to(Batch& batch);

  // A chain's next step is put together while the sequence's scheduled row is still running. These three come in order.
  bool can_chain() const;
  bool make_room_for_link() { return cache_.make_room(lease_, 2); }
  void add_link(Batch& batch, Token placeholder);

  // Takes in the results of the step, once it has run. If the sequence can use its row in the chain's next step, that
  // row is then the scheduled one. Returns whether the request is finished.
  bool commit();

 private:
  int prompt_length() const { return static_cast<int>(request_.prompt.size()); }
  int generated() const { return static_cast<int>(tokens_.size()) - prompt_length(); }
  int first_row_with_output() const;
  int reuse_limit() const;
  bool is_read_ahead() const { return request_.kind == Request::Kind::kReadAhead; }
  bool wants_state() const { return request_.kind == Request::Kind::kState; }
  int snapshot_near(int length) const;
  void announce_start(const PrefixCache::Match& match);
  void commit_drafts();
  void add_prompt_outputs(Batch& batch, int end);
  void add_rows(Batch& batch, std::span<const Token> tokens, int past) const;
  SamplingRule rule_after(int drafts) { return rules_.rule_after(drafts_.round().subspan(1, drafts)); }
  Batch::Output output_for(int row, const SamplingRule& rule, TokenLogprobs& result) const;
  bool accept_round();
  bool accept_token(const TokenLogprobs& sampled);

  Request request_;
  std::shared_ptr<TokenStream> stream_;
  PrefixCache& cache_;
  Statistics& statistics_;
  const Forward& forward_;
  const PictureEncoder* encoder_;
  int snapshot_stride_;  // as in plan_snapshots()
  SamplingRules rules_;
  std::vector<Token> tokens_;  // as cache_keys() gives them
  Lease lease_;
  std::vector<int> snapshots_;  // lengths at which to save the recurrent state, in order
  QueueState queue_state_;
  Drafts drafts_;
  DraftCounts draft_counts_;
  int uncommitted_drafts_ = 0;  // accepted, and part of the lease's length, but not yet of its slot
  bool is_running_ = false;
  bool has_started_ = false;
  bool has_waited_ = false;
  int awaited_ = 0;           // the length that another sequence is waiting for
  int most_computed_ = 0;     // rows before this have given their outputs, even if they must be computed again
  int time_slice_end_ = 0;    // the length that has_used_time_slice() waits for
  int decode_slice_end_ = 0;  // the reply length that has_used_decode_slice() waits for
  int scheduled_rows_ = 0;
  bool has_next_link_ = false;  // whether a further row of it has been started after the scheduled one
  int scheduled_drafts_ = 0;    // 1 if the scheduled row is a link that leaves the slot as it is
  std::array<TokenLogprobs, 1 + kMaxDraftDepth> sampled_;
  std::array<bool, kMaxDraftDepth> is_draft_right_{};
};

}  // namespace qwick
