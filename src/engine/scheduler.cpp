#include "engine/scheduler.h"

#include <algorithm>
#include <utility>

namespace qwick {

void Scheduler::add(Request request, std::shared_ptr<TokenStream> stream) {
  std::vector<Token> tokens = request.prompt;
  tokens.reserve(tokens.size() + request.max_tokens);
  PenaltyTracker penalties(request.penalties, request.prompt, request.max_tokens);
  sequences_.push_back({std::move(request), std::move(stream), std::move(penalties), std::move(tokens)});
}

const Batch& Scheduler::schedule() {
  sequences_.remove_if([&](Sequence& sequence) {
    const bool cancelled = sequence.stream->cancelled();
    if (cancelled) set_aside(sequence);
    return cancelled;
  });

  batch_.clear();
  for (auto sequence = sequences_.begin(); sequence != sequences_.end() && batch_.rows() < max_rows_; ++sequence) {
    if (sequence->lease.length == 0) resume(*sequence);
    const int rows = std::min(rows_wanted(*sequence), max_rows_ - batch_.rows());
    if (!make_room(sequence, rows)) {
      // The memory plan leaves room for any one request, so this is never the oldest.
      QWICK_ASSERT(batch_.rows() > 0);
      set_aside(*sequence);
      break;
    }
    add_to_batch(*sequence, rows);
  }
  return batch_;
}

void Scheduler::resume(Sequence& sequence) {
  // Logits are not cached, so the tokens that need them are computed, and the last always does.
  const size_t reusable = sequence.tokens.size() - std::max<size_t>(1, sequence.request.logits.size());
  if (sequence.request.use_cache) sequence.lease = cache_.resume(std::span(sequence.tokens).first(reusable));
  sequence.lease.pages.reserve(pages_for(static_cast<int>(sequence.tokens.capacity())));
  if (!sequence.started) sequence.stream->set_cached_tokens(sequence.lease.length);
}

// State can be saved only between steps, so a step ends where the request wants a snapshot.
int Scheduler::rows_wanted(const Sequence& sequence) const {
  const int done = sequence.lease.length, snapshot_at = sequence.request.snapshot_at;
  const bool stop_early = cache_.has_recurrent_state() && sequence.request.use_cache && done < snapshot_at;
  return (stop_early ? snapshot_at : static_cast<int>(sequence.tokens.size())) - done;
}

// Younger requests give way, youngest first. They resume later with the same results.
bool Scheduler::make_room(Sequences::iterator sequence, int rows) {
  for (auto younger = std::prev(sequences_.end()); !cache_.make_room(sequence->lease, rows); --younger) {
    if (younger == sequence) return false;
    set_aside(*younger);
  }
  return true;
}

void Scheduler::add_to_batch(Sequence& sequence, int rows) {
  const Lease& lease = sequence.lease;
  sequence.started = true;
  sequence.scheduled_rows = rows;
  batch_.add_text(std::span(sequence.tokens).subspan(lease.length, rows), lease.length, lease.pages, lease.slot);
  const std::vector<std::span<float>>& logits = sequence.request.logits;
  const int prompt_length = static_cast<int>(sequence.request.prompt.size());
  const int first_wanted = prompt_length - static_cast<int>(logits.size()), end = lease.length + rows;
  for (int place = std::max(first_wanted, lease.length); place < std::min(prompt_length, end); ++place) {
    batch_.outputs.push_back({.row = batch_.rows() - (end - place), .logits = logits[place - first_wanted]});
  }
  if (end < std::ssize(sequence.tokens)) return;

  SamplingRule rule = sequence.request.sampling;
  rule.position = end;
  rule.adjustments = sequence.penalties.adjustments();
  batch_.outputs.push_back({.row = batch_.rows() - 1, .token = &sequence.sampled, .rule = rule});
}

void Scheduler::commit() {
  sequences_.remove_if([&](Sequence& sequence) {
    if (sequence.scheduled_rows == 0) return false;
    Lease& lease = sequence.lease;
    lease.length += std::exchange(sequence.scheduled_rows, 0);
    if (sequence.request.use_cache && lease.length == sequence.request.snapshot_at) {
      cache_.remember(lease, sequence.tokens);
    }
    const bool finished = lease.length == std::ssize(sequence.tokens) && accept_token(sequence);
    if (finished) set_aside(sequence);
    return finished;
  });
}

// Returns whether the token ends the request.
bool Scheduler::accept_token(Sequence& sequence) {
  using End = TokenStream::Event::End;
  const Request& request = sequence.request;
  sequence.tokens.push_back(sequence.sampled);
  sequence.penalties.add_generated(sequence.sampled);

  End end = End::kNo;
  if (sequence.tokens.size() == request.prompt.size() + request.max_tokens) end = End::kLength;
  if (std::ranges::count(request.stop_tokens, sequence.sampled) > 0) end = End::kStopToken;
  sequence.stream->push({sequence.sampled, end, TokenStream::Clock::now()});
  return end != End::kNo;
}

void Scheduler::abandon(const std::exception_ptr& failure) {
  // A failure with nothing scheduled would only happen again, so it ends every request.
  const bool all = std::ranges::count(sequences_, 0, &Sequence::scheduled_rows) == std::ssize(sequences_);
  sequences_.remove_if([&](Sequence& sequence) {
    if (sequence.scheduled_rows == 0 && !all) return false;
    cache_.release(sequence.lease);
    sequence.stream->fail(failure);
    return true;
  });
}

// Gives up the sequence's memory, leaving its work in the cache for as long as there is room.
void Scheduler::set_aside(Sequence& sequence) {
  if (sequence.request.use_cache) cache_.remember(sequence.lease, sequence.tokens);
  cache_.release(sequence.lease);
}

}  // namespace qwick
