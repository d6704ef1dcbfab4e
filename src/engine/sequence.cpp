#include "engine/sequence.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/prefix.h"
#include "engine/pictures.h"
#include "engine/snapshot_plan.h"

namespace qwick {

Sequence::Sequence(Request request, std::shared_ptr<TokenStream> stream, PrefixCache& cache, Statistics& statistics,
                   const Forward& forward, const PictureEncoder* encoder, int snapshot_stride)
    : request_(std::move(request)),
      stream_(std::move(stream)),
      cache_(cache),
      statistics_(statistics),
      forward_(forward),
      encoder_(encoder),
      snapshot_stride_(snapshot_stride),
      rules_(request_),
      tokens_(cache_keys(request_.prompt, request_.pictures)) {
  tokens_.reserve(request_.prompt.size() + request_.max_tokens);
  for (TokenLogprobs& sampled : sampled_) sampled.top.resize(request_.logprobs.value_or(0));
}

// Logits are not cached, so the rows that need them are computed.
int Sequence::first_row_with_output() const {
  const int first = request_.prompt_logprobs ? 0 : prompt_length() - static_cast<int>(request_.logits.size());
  return std::max(first, most_computed_);
}

int Sequence::reuse_limit() const {
  const int known = static_cast<int>(tokens_.size());
  return is_read_ahead() ? known : std::min(known - 1, first_row_with_output());
}

PrefixCache::Match Sequence::find_in_cache() const {
  return request_.use_cache ? cache_.find(tokens_, reuse_limit(), request_.scope) : PrefixCache::Match{};
}

std::optional<int> Sequence::length_worth_waiting_for(const Sequence& leader, const PrefixCache::Match& match) const {
  const bool can_share = request_.use_cache && leader.request_.use_cache && request_.scope == leader.request_.scope;
  if (!can_share || !leader.is_running_ || leader.is_decoding()) return std::nullopt;
  const int common = std::min(common_length(leader.tokens_, tokens_), reuse_limit());
  if (common - match.reusable < (has_waited_ ? 1 : kFewestTokensWorthSharing)) return std::nullopt;
  const int shared = cache_.has_recurrent_state() ? leader.snapshot_near(common) : common;
  return shared > std::max(leader.lease_.length, match.reusable) ? std::optional(shared) : std::nullopt;
}

// Returns the length of a snapshot that is already planned shortly before `length`, which saves taking another. If
// there is none, it returns `length`.
int Sequence::snapshot_near(int length) const {
  const auto after = std::ranges::upper_bound(snapshots_, length);
  return after != snapshots_.begin() && length - after[-1] < kFewestTokensWorthSharing ? after[-1] : length;
}

void Sequence::wait_for(Sequence& leader, int length) {
  if (cache_.has_recurrent_state() && !std::ranges::binary_search(leader.snapshots_, length)) {
    leader.snapshots_.insert(std::ranges::upper_bound(leader.snapshots_, length), length);
  }
  leader.awaited_ = std::min(leader.lease_.length + leader.tokens_to_go(), length);
  has_waited_ = true;
}

bool Sequence::start(const PrefixCache::Match& match) {
  lease_ = cache_.resume(std::span(tokens_).first(match.reusable), request_.scope);
  lease_.pages.reserve(pages_for(static_cast<int>(tokens_.capacity())));
  if (pending_tokens() > 0 && !make_room()) {
    cache_.release(lease_);
    return false;
  }
  is_running_ = true;
  constexpr int kShortestTimeSlice = 128;
  const int to_repeat = std::max(most_computed_ - lease_.length, 0);
  time_slice_end_ = lease_.length + to_repeat + std::max(kShortestTimeSlice, to_repeat);
  // Decoding one token takes longer than prefilling 8 again, so with slices of this length, preemption costs less than
  // half of the time.
  constexpr int kShortestDecodeSlice = 512, kTokensReadForOneWritten = 8;
  decode_slice_end_ = generated() + std::max(kShortestDecodeSlice, to_repeat / kTokensReadForOneWritten);
  if (cache_.has_recurrent_state() && request_.use_cache && request_.kind == Request::Kind::kGenerate) {
    snapshots_ = plan_snapshots(prompt_length(), request_.branch_points, match, snapshot_stride_);
  }
  if (!has_started_ && !is_read_ahead()) announce_start(match);
  has_started_ = true;
  return true;
}

void Sequence::announce_start(const PrefixCache::Match& match) {
  stream_->begin({match.reusable, match.miss, TokenStream::Clock::now()});
  statistics_.prompt_tokens += prompt_length();
  statistics_.cached_tokens += match.reusable;
  if (request_.prompt_logprobs) {
    for (const Token token : std::span(request_.prompt).subspan(1)) {
      stream_->prompt_logprobs().emplace_back(TokenLogprobs{.token = token}).top.resize(*request_.prompt_logprobs);
    }
  }
}

bool Sequence::has_used_time_slice() const { return lease_.length >= time_slice_end_; }

void Sequence::commit_drafts() {
  if (uncommitted_drafts_ == 0) return;
  Batch batch;
  add_rows(batch, {}, lease_.length);
  forward_(batch);
  uncommitted_drafts_ = 0;
}

bool Sequence::work_on_constraint() {
  if (!awaits_constraint()) return false;
  try {
    rules_.catch_up();
    // The sequence will sit out the next step, and its accepted drafts would be lost from the draft log by then.
    if (awaits_constraint()) commit_drafts();
    return false;
  } catch (const Error&) {
    stream_->fail(std::current_exception());
    return true;
  }
}

void Sequence::preempt() {
  try {
    if (request_.use_cache) {
      commit_drafts();
      cache_.insert(lease_, tokens_);
    }
  } catch (const Error& error) {  // Only a GPU fails here, and its next step reports the failure.
    log_detail(fmt::format("a conversation was not kept in the cache: {}", error.what()));
  }
  uncommitted_drafts_ = 0;
  cache_.release(lease_);
  is_running_ = false;
}

void Sequence::finish() {
  preempt();
  if (request_.lasting_tokens && generated() > 0) cache_.demote(tokens_, *request_.lasting_tokens, request_.scope);
}

const Pixels* Sequence::current_picture() const {
  return is_running_ ? picture_at(lease_.length, request_.pictures) : nullptr;
}

void Sequence::count_encoding(const TokenStream::Encoding& encoding) {
  if (generated() > 0) return;
  stream_->encoding().seconds += encoding.seconds;
  stream_->encoding().pixels += encoding.pixels;
}

// State can be saved only between steps, so a step ends at the next snapshot.
int Sequence::rows_wanted() const {
  if (!is_running_ || awaits_constraint()) return 0;
  const auto snapshot = std::ranges::upper_bound(snapshots_, lease_.length);
  const int end = find_unencoded_token(lease_.length, request_.pictures, encoder_).value_or(known_tokens());
  return (snapshot != snapshots_.end() ? std::min(*snapshot, end) : end) - lease_.length - scheduled_rows_;
}

int Sequence::take_rows(int most) {
  const int rows = std::min(most, rows_wanted());
  scheduled_rows_ += rows;
  return rows;
}

int Sequence::prepare_drafts() {
  drafts_.find_ngram_match(tokens_);
  const int most = rules_.most_drafts();
  if (request_.constraint && most > 0) drafts_.find_jump(*request_.constraint, most);
  return most;
}

int Sequence::take_draft_rows(DraftSource source, int count) {
  if (count > 0 && !cache_.make_room(lease_, 1 + count)) count = 0;
  drafts_.begin_round(source, count, tokens_);
  return count;
}

// A draft is sampled with the reply's own rule and noise, so that the MTP head and the model draw the same token
// whenever their distributions agree.
void Sequence::ask_for_draft(Batch& batch, int level) {
  constexpr int kMostCandidates = 64;
  if (level == 0) rules_.begin_round();
  add_rows(batch, drafts_.round().subspan(level, 1), lease_.length + level);
  SamplingRule rule = rule_after(level);
  if (rule.top_k == 0 || rule.top_k > kMostCandidates) rule.top_k = kMostCandidates;
  batch.outputs.push_back(
      {.row = batch.rows() - 1, .token = &drafts_.round()[level + 1], .rule = rule, .scoring = Scoring::kDraft});
}

void Sequence::add_rows(Batch& batch, std::span<const Token> tokens, int past) const {
  batch.add_text(tokens, past, lease_.pages, lease_.slot);
  Batch::Sequence& added = batch.sequences.back();
  added.accepted_drafts = uncommitted_drafts_;
  // The prompt has a picture's own tokens, where tokens_ has its cache keys. Only the MTP head's steps start beyond the
  // known tokens, and it reads no earlier ones.
  for (int i = 0, index = past - 1; i < kMaxEarlierTokens && index >= 0 && past <= std::ssize(tokens_); ++i, --index) {
    added.earlier[i] = index < std::ssize(request_.prompt) ? request_.prompt[index] : tokens_[index];
  }
  if (!request_.pictures.empty()) add_pictures(batch, request_.prompt, request_.pictures, *encoder_);
}

void Sequence::add_to(Batch& batch) {
  if (scheduled_rows_ == 0) return;
  const int end = lease_.length + scheduled_rows_, drafts = drafts_.count();
  add_rows(batch, drafts > 0 ? drafts_.round() : std::span(tokens_).subspan(lease_.length, scheduled_rows_),
           lease_.length);
  batch.sequences.back().drafts = drafts;
  add_prompt_outputs(batch, end);
  if (end < std::ssize(tokens_) || is_read_ahead()) return;
  if (wants_state()) {
    stream_->state().resize(request_.state_width);
    return batch.outputs.push_back({.row = batch.rows() - 1, .hidden = stream_->state()});
  }

  rules_.begin_round();
  for (int i = 0; i <= drafts; ++i) {
    batch.outputs.push_back(output_for(batch.rows() - 1 - drafts + i, rule_after(i), sampled_[i]));
    if (i < drafts) batch.outputs.back().is_draft_right = &is_draft_right_[i];
  }
}

Batch::Output Sequence::output_for(int row, const SamplingRule& rule, TokenLogprobs& result) const {
  return {.row = row,
          .token = &result.token,
          .rule = rule,
          .logprobs = request_.logprobs ? &result : nullptr,
          .scoring = request_.scoring};
}

// The next rule is guessed as it is after a draft. A mask changes with most tokens, so the guess would seldom hold.
bool Sequence::can_chain() const {
  return is_decoding() && scheduled_rows_ == 1 && !stream_->cancelled() && !rules_.has_mask() &&
         rules_.most_drafts() > 0;
}

// The running row's token may end the reply or change its rule, and a recurrent state cannot be rewound. So the new row
// is a draft, which the step after it commits.
void Sequence::add_link(Batch& batch, Token placeholder) {
  drafts_.round()[0] = placeholder;
  add_rows(batch, drafts_.round(), lease_.length + 1);
  batch.sequences.back().drafts = cache_.has_recurrent_state() ? 1 : 0;
  batch.sequences.back().accepted_drafts = scheduled_drafts_;
  rules_.begin_round();
  batch.outputs.push_back(output_for(batch.rows() - 1, rules_.rule_after(drafts_.round()), sampled_[0]));
  has_next_link_ = true;
}

void Sequence::add_prompt_outputs(Batch& batch, int end) {
  const int first_with_logits = prompt_length() - static_cast<int>(request_.logits.size());
  for (int index = std::max(first_row_with_output(), lease_.length); index < std::min(prompt_length(), end); ++index) {
    const int row = batch.rows() - (end - index);
    if (index >= first_with_logits) {
      batch.outputs.push_back({.row = row, .logits = request_.logits[index - first_with_logits]});
    }
    if (request_.prompt_logprobs && index + 1 < prompt_length()) {
      batch.outputs.push_back({.row = row, .logprobs = &stream_->prompt_logprobs()[index]});
    }
  }
}

bool Sequence::commit() {
  if (scheduled_rows_ == 0) return false;
  const bool was_decoding = is_decoding();
  const int rows = std::exchange(scheduled_rows_, 0);
  const bool has_next_link = std::exchange(has_next_link_, false);
  lease_.length += rows;
  uncommitted_drafts_ = has_next_link ? 0 : scheduled_drafts_;
  scheduled_drafts_ = 0;
  most_computed_ = std::max(most_computed_, lease_.length);
  if (!was_decoding) {
    (is_read_ahead() ? statistics_.read_ahead_tokens : statistics_.prefilled_tokens) += rows;
    if (stream_) stream_->note_progress(std::min(most_computed_, prompt_length()));
    // Pages can be shared as soon as they are written, but recurrent state is shared only at the planned snapshots.
    const bool shareable = !cache_.has_recurrent_state() || std::ranges::binary_search(snapshots_, lease_.length);
    if (request_.use_cache && shareable) cache_.insert(lease_, tokens_);
  }
  const bool finished = pending_tokens() == 0 && (is_read_ahead() || wants_state() || accept_round());
  if (finished) finish();
  if (finished && wants_state()) stream_->push(0, TokenStream::Event::End::kLength, nullptr, {});
  if (!finished && has_next_link && rules_.was_rule_right(1)) {
    scheduled_rows_ = 1;
    scheduled_drafts_ = cache_.has_recurrent_state() ? 1 : 0;
  }
  return finished;
}

// The token that was sampled after a draft counts only if the draft was right. Returns whether the request has ended.
bool Sequence::accept_round() {
  const std::span<Token> drafts = drafts_.round().subspan(1);
  for (DraftCounts* counts : {&draft_counts_, &statistics_.drafts}) {
    counts->made += drafts.size();
    counts->rounds += drafts.empty() ? 0 : 1;
  }
  bool has_ended = false;
  for (size_t i = 0;; ++i) {
    const bool is_right = i < drafts.size() && is_draft_right_[i];
    if (is_right) drafts[i] = sampled_[i].token;  // The draft may have been a placeholder token.
    for (DraftCounts* counts : {&draft_counts_, &statistics_.drafts}) counts->accepted += is_right ? 1 : 0;
    has_ended = accept_token(sampled_[i]);
    if (has_ended || !is_right || !rules_.was_rule_right(i + 1)) break;
    most_computed_ = std::max(most_computed_, ++lease_.length);
    if (cache_.has_recurrent_state()) ++uncommitted_drafts_;
  }
  drafts_.end_round(tokens_);
  return has_ended;
}

// Returns whether the token ends the request.
bool Sequence::accept_token(const TokenLogprobs& sampled) {
  using End = TokenStream::Event::End;
  const Token token = sampled.token;
  tokens_.push_back(token);
  try {
    rules_.accept(token);
  } catch (const Error&) {
    stream_->fail(std::current_exception());
    return true;
  }
  ++statistics_.generated_tokens;

  End end = End::kNo;
  if (generated() == request_.max_tokens) end = End::kLength;
  if (generated() > request_.min_tokens && std::ranges::count(request_.stop_tokens, token) > 0) end = End::kStopToken;
  stream_->push(token, end, request_.logprobs ? &sampled : nullptr, draft_counts_);
  return end != End::kNo;
}

}  // namespace qwick
