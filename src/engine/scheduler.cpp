#include "engine/scheduler.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/prefix.h"
#include "engine/pictures.h"

namespace qwick {
namespace {

// These divide a step's rows, to keep steps short. A decoding sequence waits for a whole step between tokens, and a new
// request waits for the step in progress.
constexpr int kPrefillShareBesideStreams = 4;
constexpr int kReadAheadShare = 8;
// Short prompts go first, but the one that started first always gets this share of the prefill.
constexpr int kOldestPromptShare = 4;
constexpr size_t kMaxReadAheads = 32;

int share_of(int rows, int parts) { return (rows + parts - 1) / parts; }

bool is_at(const Sequence& sequence, const Pixels::Digest& digest) {
  return sequence.current_picture() != nullptr && sequence.current_picture()->digest == digest;
}

}  // namespace

Scheduler::Scheduler(PrefixCache& cache, const StepLimits& limits, Speculation speculation, Forward forward,
                     const PictureEncoder* encoder)
    : cache_(cache),
      limits_{limits.rows, std::min(limits.sequences, limits.rows), limits.has_fixed_cost, limits.may_chain},
      speculator_(std::move(speculation)),
      forward_(std::move(forward)),
      encoder_(encoder),
      admission_(sequences_, limits_.sequences, statistics_) {
  batch_.tokens.reserve(limits_.rows);
  batch_.positions.reserve(limits_.rows);
  batch_.outputs.reserve(limits_.rows);
}

void Scheduler::add(Request request, std::shared_ptr<TokenStream> stream) {
  if (request.use_cache) drop_read_aheads_within(cache_keys(request.prompt, request.pictures), request.scope);
  sequences_.emplace_back(std::move(request), std::move(stream), cache_, statistics_, forward_, encoder_,
                          snapshot_stride());
  admission_.note_arrival();
}

// A busy engine may not get to a read-ahead for a long time, so the tokens that it supersedes are demoted at once.
void Scheduler::add(ReadAhead read_ahead) {
  drop_cancelled();  // A reply that met a stop string enters the cache only when it is dropped.
  read_ahead.tokens = cache_keys(std::move(read_ahead.tokens), read_ahead.pictures);
  read_ahead.superseded = cache_keys(std::move(read_ahead.superseded), read_ahead.pictures);
  cache_.demote(read_ahead.superseded, common_length(read_ahead.superseded, read_ahead.tokens), read_ahead.scope);
  drop_read_aheads_within(read_ahead.tokens, read_ahead.scope);
  if (read_aheads_.size() == kMaxReadAheads) read_aheads_.pop_front();
  read_aheads_.push_back(std::move(read_ahead));
}

// Drops the read-aheads that are prefixes of `tokens`, since their conversations have moved on.
void Scheduler::drop_read_aheads_within(std::span<const Token> tokens, CacheScope scope) {
  pause_read_ahead();
  std::erase_if(read_aheads_, [&](const ReadAhead& waiting) {
    return waiting.scope == scope && common_length(waiting.tokens, tokens) == std::ssize(waiting.tokens);
  });
}

Statistics Scheduler::statistics() const {
  Statistics now = statistics_;
  now.running = static_cast<int>(std::ranges::count_if(sequences_, &Sequence::is_running));
  now.waiting = static_cast<int>(sequences_.size()) - now.running;
  now.reading_ahead = static_cast<int>(read_aheads_.size());
  now.cache_capacity_bytes = cache_.space().limits().bytes;
  now.cache_used_bytes = cache_.space().held_bytes();
  now.cache_active_bytes = cache_.space().leased_bytes();
  return now;
}

void Scheduler::plan_step() {
  batch_.clear();
  drop_cancelled();
  sequences_.remove_if([](Sequence& sequence) { return sequence.work_on_constraint(); });
  if (sequences_.empty()) return schedule_read_ahead();
  pause_read_ahead();
  admission_.secure_memory();
  admission_.admit();
  share_rows();
  int spare_rows = limits_.rows;
  for (const Sequence& sequence : sequences_) spare_rows -= sequence.scheduled_rows();
  speculator_.choose_drafts(sequences_, spare_rows);
}

const Batch& Scheduler::fill_batch() {
  if (reading_) reading_->add_to(batch_);
  for (Sequence& sequence : sequences_) sequence.add_to(batch_);
  // The memory plan leaves room for any one request.
  QWICK_ASSERT(sequences_.empty() || batch_.rows() > 0 || picture_to_encode() != nullptr ||
               std::ranges::any_of(sequences_, &Sequence::awaits_constraint));
  if (can_chain()) batch_.link = 0;
  return batch_;
}

// A chain only decodes. It leaves all other decisions, such as whom to admit or to preempt, to ordinary steps.
bool Scheduler::can_chain() const {
  const bool fits_draft_log = !cache_.has_recurrent_state() || batch_.rows() <= kMaxStepDrafts;
  return limits_.may_chain && fits_draft_log && !sequences_.empty() && batch_.rows() == std::ssize(sequences_) &&
         std::ranges::all_of(sequences_, &Sequence::can_chain) && !speculator_.is_drafting_worthwhile();
}

const Batch* Scheduler::extend_chain() {
  QWICK_ASSERT(batch_.link.has_value());
  if (!can_chain() || !std::ranges::all_of(sequences_, &Sequence::make_room_for_link)) return nullptr;
  next_link_.link = *batch_.link + 1;
  for (Sequence& sequence : sequences_) sequence.add_link(next_link_, batch_.placeholder_of(next_link_.rows()));
  return &next_link_;
}

void Scheduler::drop_cancelled() {
  QWICK_ASSERT(!has_step_under_way());
  sequences_.remove_if([](Sequence& sequence) {
    const bool cancelled = sequence.stream().cancelled();
    if (cancelled) sequence.finish();
    return cancelled;
  });
}

void Scheduler::share_rows() {
  int rows = limits_.rows;
  for (Sequence& sequence : sequences_) {
    if (sequence.is_decoding()) rows -= sequence.take_rows(1);
  }
  if (rows < limits_.rows) rows = std::min(rows, share_of(limits_.rows, kPrefillShareBesideStreams));

  const auto wants_rows = [](const Sequence& sequence) { return sequence.rows_wanted() > 0; };
  const auto oldest = std::ranges::min_element(sequences_, {}, [&](const Sequence& sequence) {
    return std::pair(!wants_rows(sequence), sequence.queue_state().started);
  });
  if (!wants_rows(*oldest)) return;
  rows -= oldest->take_rows(share_of(rows, kOldestPromptShare));
  while (rows > 0) {
    const auto shortest = std::ranges::min_element(sequences_, {}, [&](const Sequence& sequence) {
      return std::pair(!wants_rows(sequence), sequence.tokens_to_go());
    });
    if (!wants_rows(*shortest)) return;
    rows -= shortest->take_rows(rows);
  }
}

void Scheduler::schedule_read_ahead() {
  while (!reading_ && !read_aheads_.empty()) {
    const auto& [tokens, superseded, pictures, scope] = read_aheads_.front();
    Request request = {.prompt = tokens, .pictures = pictures, .scope = scope, .kind = Request::Kind::kReadAhead};
    reading_.emplace(std::move(request), nullptr, cache_, statistics_, forward_, encoder_);
    const PrefixCache::Match match = reading_->find_in_cache();
    // If the conversation was evicted while this waited, reading it again would only push out a more recent one.
    const bool is_lost = read_aheads_.size() > 1 && match.reusable < common_length(superseded, tokens) / 2;
    const bool lacks_picture = !pictures.empty() && match.reusable < pictures.back().end();
    if (!is_lost && !lacks_picture && reading_->start(match) && reading_->pending_tokens() > 0) break;
    reading_.reset();
    read_aheads_.pop_front();
  }
  if (!reading_) return;
  const bool has_room = reading_->make_room();
  QWICK_ASSERT(has_room);
  reading_->take_rows(share_of(limits_.rows, kReadAheadShare));
}

void Scheduler::pause_read_ahead() {
  if (reading_) reading_->preempt();
  reading_.reset();
}

void Scheduler::commit() {
  speculator_.observe(batch_);
  if (next_link_.link) return commit_beside_next_link();
  batch_.link.reset();
  sequences_.remove_if([](Sequence& sequence) { return sequence.commit(); });
  if (reading_ && reading_->commit()) {
    reading_.reset();
    read_aheads_.pop_front();
  }
}

// In a chain, each sequence has one output, in the same order. If a sequence cannot use its row in the next step, its
// output is emptied, so that nothing is written there.
void Scheduler::commit_beside_next_link() {
  std::swap(batch_, next_link_);
  next_link_.clear();
  auto sequence = sequences_.begin();
  for (Batch::Output& output : batch_.outputs) {
    const bool is_finished = sequence->commit();
    if (sequence->scheduled_rows() == 0) output = {};
    sequence = is_finished ? sequences_.erase(sequence) : std::next(sequence);
  }
  speculator_.forgo_drafts(sequences_);
}

void Scheduler::abandon(const std::exception_ptr& failure) {
  batch_.link.reset();
  next_link_.clear();
  reading_.reset();
  read_aheads_.clear();
  // A failure with nothing scheduled would only happen again, so it ends every request.
  const bool all = batch_.rows() == 0;
  sequences_.remove_if([&](Sequence& sequence) {
    if (sequence.scheduled_rows() == 0 && !all) return false;
    sequence.stream().fail(failure);
    return true;
  });
}

// Sequences take turns one picture at a time, so that one with many pictures does not hold up the others.
const Pixels* Scheduler::picture_to_encode() const {
  const Sequence* next = nullptr;
  for (const Sequence& sequence : sequences_) {
    const Pixels* picture = sequence.current_picture();
    if (picture == nullptr) continue;
    if (encoder_->has_begun(*picture)) return encoder_->has_finished(*picture) ? nullptr : picture;
    if (next == nullptr || sequence.queue_state().picture_served < next->queue_state().picture_served) next = &sequence;
  }
  return next != nullptr ? next->current_picture() : nullptr;
}

void Scheduler::count_encoding(const Pixels& picture, double seconds) {
  const bool is_finished = encoder_->has_finished(picture);
  statistics_.encoded_pictures += is_finished ? 1 : 0;
  const std::uint64_t pixels = is_finished ? picture.tokens() * kTokenPixels : 0;
  for (Sequence& sequence : sequences_) {
    if (!is_at(sequence, picture.digest)) continue;
    sequence.count_encoding({seconds, pixels});
    sequence.queue_state().picture_served = admission_.tick();
  }
}

void Scheduler::abandon(const Pixels& picture, const std::exception_ptr& failure) {
  sequences_.remove_if([&, digest = picture.digest](Sequence& sequence) {
    if (!is_at(sequence, digest)) return false;
    sequence.stream().fail(failure);
    return true;
  });
}

void Scheduler::shut_down(const std::exception_ptr& failure) {
  pause_read_ahead();
  for (Sequence& sequence : sequences_) sequence.preempt();
  batch_.clear();
  abandon(failure);
}

}  // namespace qwick
