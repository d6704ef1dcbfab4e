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
                   const Forward& fold, const PictureEncoder* encoder)
    : request_(std::move(request)),
      stream_(std::move(stream)),
      cache_(cache),
      statistics_(statistics),
      fold_(fold),
      encoder_(encoder),
      penalties_(request_.penalties, request_.prompt, request_.max_tokens),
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
  return request_.max_tokens == 0 ? known : std::min(known - 1, first_row_with_output());
}

PrefixCache::Match Sequence::find_in_cache() const {
  return request_.use_cache ? cache_.find(tokens_, reuse_limit(), request_.scope) : PrefixCache::Match{};
}

bool Sequence::should_wait_for(Sequence& leader, const PrefixCache::Match& match) {
  const bool can_share = request_.use_cache && leader.request_.use_cache && request_.scope == leader.request_.scope;
  if (!can_share || !leader.is_running_ || leader.is_decoding()) return false;
  int shared = std::min(common_length(leader.tokens_, tokens_), reuse_limit());
  if (shared - match.reusable < (has_waited_ ? 1 : kFewestTokensWorthSharing)) return false;
  if (cache_.has_recurrent_state()) shared = leader.promise_snapshot_near(shared);
  if (shared <= std::max(leader.lease_.length, match.reusable)) return false;
  leader.awaited_ = leader.lease_.length + std::min(leader.tokens_to_go(), shared - leader.lease_.length);
  return has_waited_ = true;
}

// Returns its length. One that is planned a little earlier will do.
int Sequence::promise_snapshot_near(int length) {
  const auto after = std::ranges::upper_bound(snapshots_, length);
  if (after != snapshots_.begin() && length - after[-1] < kFewestTokensWorthSharing) return after[-1];
  snapshots_.insert(after, length);
  return length;
}

bool Sequence::start(const PrefixCache::Match& match) {
  lease_ = cache_.resume(std::span(tokens_).first(match.reusable), request_.scope);
  lease_.pages.reserve(pages_for(static_cast<int>(tokens_.capacity())));
  if (pending_tokens() > 0 && !make_room()) {
    cache_.release(lease_);
    return false;
  }
  is_running_ = true;
  constexpr int kShortestTurn = 128;
  const int to_repeat = std::max(most_computed_ - lease_.length, 0);
  end_of_turn_ = lease_.length + to_repeat + std::max(kShortestTurn, to_repeat);
  // Writing a token takes longer than reading 8 again, so taking turns costs less than half of the time.
  constexpr int kShortestLongTurn = 512, kTokensReadForOneWritten = 8;
  end_of_long_turn_ = generated() + std::max(kShortestLongTurn, to_repeat / kTokensReadForOneWritten);
  const bool is_generating = request_.max_tokens > 0 && request_.logits.empty();
  if (cache_.has_recurrent_state() && request_.use_cache && is_generating) {
    snapshots_ = plan_snapshots(prompt_length(), request_.branch_points, match);
  }
  if (std::exchange(has_started_, true) || request_.max_tokens == 0) return true;

  stream_->begin({match.reusable, match.miss, TokenStream::Clock::now()});
  statistics_.prompt_tokens += prompt_length();
  statistics_.cached_tokens += match.reusable;
  if (request_.prompt_logprobs) {
    for (const Token token : std::span(request_.prompt).subspan(1)) {
      stream_->prompt_logprobs().emplace_back(TokenLogprobs{.token = token}).top.resize(*request_.prompt_logprobs);
    }
  }
  return true;
}

bool Sequence::has_had_its_turn() const { return lease_.length >= end_of_turn_; }

void Sequence::fold_drafts() {
  if (unfolded_drafts_ == 0) return;
  Batch batch;
  add_rows(batch, {}, lease_.length);
  fold_(batch);
  unfolded_drafts_ = 0;
}

bool Sequence::work_on_constraint() {
  if (!awaits_constraint()) return false;
  try {
    request_.constraint->catch_up();
    // Its accepted drafts would not outlast a step that it sits out.
    if (awaits_constraint()) fold_drafts();
    return false;
  } catch (const Error&) {
    stream_->fail(std::current_exception());
    return true;
  }
}

void Sequence::set_aside() {
  try {
    if (request_.use_cache) {
      fold_drafts();
      cache_.remember(lease_, tokens_);
    }
  } catch (const Error& error) {  // of a GPU; the next step tells whoever it concerns
    log_detail(fmt::format("a conversation was not kept in the cache: {}", error.what()));
  }
  unfolded_drafts_ = 0;
  cache_.release(lease_);
  is_running_ = false;
}

void Sequence::finish() {
  set_aside();
  if (request_.lasting_tokens && generated() > 0) cache_.demote(tokens_, *request_.lasting_tokens, request_.scope);
}

const Pixels* Sequence::picture_at_hand() const {
  const auto next = std::ranges::upper_bound(request_.pictures, lease_.length, {}, &PlacedPicture::end);
  return is_running_ && next != request_.pictures.end() && next->first <= lease_.length ? next->pixels.get() : nullptr;
}

void Sequence::count_encoding(const TokenStream::Encoding& encoding) {
  if (generated() > 0) return;
  stream_->encoding().seconds += encoding.seconds;
  stream_->encoding().pixels += encoding.pixels;
}

int Sequence::first_token_to_encode() const {
  for (const PlacedPicture& picture : request_.pictures) {
    if (picture.end() > lease_.length && !encoder_->has_finished(*picture.pixels))
      return std::max(picture.first, lease_.length);
  }
  return static_cast<int>(tokens_.size());
}

// State can be saved only between steps, so a step ends at the next snapshot.
int Sequence::rows_wanted() const {
  if (!is_running_ || awaits_constraint()) return 0;
  const auto snapshot = std::ranges::upper_bound(snapshots_, lease_.length);
  const int end = first_token_to_encode();
  return (snapshot != snapshots_.end() ? std::min(*snapshot, end) : end) - lease_.length - scheduled_rows_;
}

int Sequence::take_rows(int most) {
  const int rows = std::min(most, rows_wanted());
  scheduled_rows_ += rows;
  return rows;
}

// The last token of a reply needs no guessing, and the bans of min_tokens must be the same for the whole round.
int Sequence::prepare_drafts() {
  drafts_.find_copy(tokens_);
  if (constraints_restriction().forced) return 0;
  const int end =
      generated() < request_.min_tokens ? std::min(request_.min_tokens, request_.max_tokens) : request_.max_tokens;
  const int most = std::min(kMaxDraftDepth, end - generated() - 1);
  if (request_.constraint) drafts_.take_dictation(*request_.constraint, most);
  return most;
}

int Sequence::take_draft_rows(DraftSource source, int count) {
  if (count > 0 && !cache_.make_room(lease_, 1 + count)) count = 0;
  drafts_.begin_round(source, count, tokens_);
  return count;
}

// With the reply's own rule and noise, so that a draft which is as likely to the head as to the model is drawn by both.
void Sequence::ask_for_draft(Batch& batch, int level) {
  constexpr int kMostCandidates = 64;
  if (level == 0) fix_restriction();
  add_rows(batch, drafts_.round().subspan(level, 1), lease_.length + level);
  SamplingRule rule = rule_after(level);
  if (rule.top_k == 0 || rule.top_k > kMostCandidates) rule.top_k = kMostCandidates;
  batch.outputs.push_back(
      {.row = batch.rows() - 1, .token = &drafts_.round()[level + 1], .rule = rule, .scoring = Scoring::kDraft});
}

void Sequence::add_rows(Batch& batch, std::span<const Token> tokens, int past) const {
  batch.add_text(tokens, past, lease_.pages, lease_.slot);
  batch.sequences.back().accepted_drafts = unfolded_drafts_;
  if (!request_.pictures.empty()) add_pictures(batch, past);
}

void Sequence::add_pictures(Batch& batch, int past) const {
  const int first_row = batch.sequences.back().first_row, end = past + batch.sequences.back().rows;
  for (int place = past, row = first_row; place < end; ++place, ++row) {
    batch.positions[row] = position_of(place, request_.pictures);
    if (place < prompt_length()) batch.tokens[row] = request_.prompt[place];
  }
  for (const PlacedPicture& picture : request_.pictures) {
    for (int place = std::max(past, picture.first); place < std::min(end, picture.end()); ++place) {
      batch.injections.emplace_back(encoder_->injection(place - picture.first)).row = first_row + place - past;
    }
  }
}

void Sequence::add_to(Batch& batch) {
  if (scheduled_rows_ == 0) return;
  const int end = lease_.length + scheduled_rows_, drafts = drafts_.count();
  add_rows(batch, drafts > 0 ? drafts_.round() : std::span(tokens_).subspan(lease_.length, scheduled_rows_),
           lease_.length);
  batch.sequences.back().drafts = drafts;
  add_prompt_outputs(batch, end);
  if (end < std::ssize(tokens_) || request_.max_tokens == 0) return;

  fix_restriction();
  for (int i = 0; i <= drafts; ++i) {
    batch.outputs.push_back({.row = batch.rows() - 1 - drafts + i,
                             .token = &sampled_[i].token,
                             .rule = rule_after(i),
                             .logprobs = request_.logprobs ? &sampled_[i] : nullptr,
                             .scoring = request_.scoring,
                             .is_draft_right = i < drafts ? &is_draft_right_[i] : nullptr});
  }
}

SamplingRule Sequence::rule_after(int drafts) {
  SamplingRule rule = request_.sampling;
  rule.position = static_cast<int>(tokens_.size()) + drafts;
  penalties_.add_to(rule, drafts_.round().subspan(1, drafts));
  rule.restriction = restriction_;
  if (generated() < request_.min_tokens) rule.restriction = {.forced = restriction_.forced, .banned = banned_};
  rule.restriction.allowed = masks_[drafts] = mask_after(drafts);
  return rule;
}

// Where it is not known, as after a stand-in, the guess is that it stays the same. Inside a string it does.
std::shared_ptr<const TokenMask> Sequence::mask_after(int drafts) const {
  if (drafts == 0 || !restriction_.allowed) return restriction_.allowed;
  std::shared_ptr<const TokenMask> foreseen = request_.constraint->foresee(drafts_.round().subspan(1, drafts));
  return foreseen ? foreseen : masks_[drafts - 1];
}

TokenRestriction Sequence::constraints_restriction() const {
  return request_.constraint ? request_.constraint->restriction() : TokenRestriction{};
}

void Sequence::fix_restriction() {
  restriction_ = constraints_restriction();
  banned_.assign(restriction_.banned.begin(), restriction_.banned.end());
  banned_.insert(banned_.end(), request_.stop_tokens.begin(), request_.stop_tokens.end());
  restriction_.banned = std::span(banned_).first(restriction_.banned.size());
}

// Whether the token after so many drafts was sampled under the restriction that has come true.
bool Sequence::was_foreseen(size_t drafts) const {
  const TokenRestriction now = constraints_restriction();
  const TokenMask* used = masks_[drafts].get();
  const bool is_same_mask = now.allowed.get() == used || (now.allowed && used != nullptr && *now.allowed == *used);
  return is_same_mask && now.forced == restriction_.forced && now.substitute == restriction_.substitute &&
         std::ranges::equal(now.banned, restriction_.banned);
}

void Sequence::add_prompt_outputs(Batch& batch, int end) {
  const int first_with_logits = prompt_length() - static_cast<int>(request_.logits.size());
  for (int place = std::max(first_row_with_output(), lease_.length); place < std::min(prompt_length(), end); ++place) {
    const int row = batch.rows() - (end - place);
    if (place >= first_with_logits) {
      batch.outputs.push_back({.row = row, .logits = request_.logits[place - first_with_logits]});
    }
    if (request_.prompt_logprobs && place + 1 < prompt_length()) {
      batch.outputs.push_back({.row = row, .logprobs = &stream_->prompt_logprobs()[place]});
    }
  }
}

bool Sequence::commit() {
  if (scheduled_rows_ == 0) return false;
  const bool was_decoding = is_decoding();
  const int rows = std::exchange(scheduled_rows_, 0);
  lease_.length += rows;
  unfolded_drafts_ = 0;
  most_computed_ = std::max(most_computed_, lease_.length);
  if (!was_decoding) {
    (request_.max_tokens == 0 ? statistics_.read_ahead_tokens : statistics_.prefilled_tokens) += rows;
    if (stream_) stream_->note_progress(std::min(most_computed_, prompt_length()));
    // Pages alone can be shared as soon as they are written.
    const bool shareable = !cache_.has_recurrent_state() || std::ranges::binary_search(snapshots_, lease_.length);
    if (request_.use_cache && shareable) cache_.remember(lease_, tokens_);
  }
  const bool finished = pending_tokens() == 0 && (request_.max_tokens == 0 || accept_round());
  if (finished) finish();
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
    if (is_right) drafts[i] = sampled_[i].token;  // it may have been a stand-in
    for (DraftCounts* counts : {&draft_counts_, &statistics_.drafts}) counts->accepted += is_right ? 1 : 0;
    const bool changes_penalties = penalties_.starts_afresh_after(sampled_[i].token);
    has_ended = accept_token(sampled_[i]);
    if (has_ended || !is_right || changes_penalties || awaits_constraint() || !was_foreseen(i + 1)) break;
    most_computed_ = std::max(most_computed_, ++lease_.length);
    if (cache_.has_recurrent_state()) ++unfolded_drafts_;
  }
  drafts_.end_round(tokens_);
  return has_ended;
}

// Returns whether the token ends the request.
bool Sequence::accept_token(const TokenLogprobs& sampled) {
  using End = TokenStream::Event::End;
  const Token token = sampled.token;
  tokens_.push_back(token);
  penalties_.add_generated(token);
  try {
    if (request_.constraint) request_.constraint->advance(token);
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
