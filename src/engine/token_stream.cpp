#include "engine/token_stream.h"

#include <utility>

#include "base/error.h"

namespace qwick {
namespace {

// One failure may end many streams, whose readers must not catch the same object on their threads.
std::exception_ptr own_copy(const std::exception_ptr& failure) {
  try {
    try {
      std::rethrow_exception(failure);
    } catch (const Error& error) {
      throw Error(error.kind(), error.what());
    }
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

TokenStream::TokenStream(int max_tokens, std::function<void()> on_ready) : on_ready_(std::move(on_ready)) {
  events_.reserve(max_tokens);
}

void TokenStream::begin(const Start& start) {
  const std::lock_guard lock(mutex_);
  start_ = start;
  progress_ = start.cached_tokens;
}

void TokenStream::note_progress(int prompt_tokens) {
  const std::lock_guard lock(mutex_);
  progress_ = prompt_tokens;
}

void TokenStream::push(Token token, Event::End end, const TokenLogprobs* logprobs, const DraftCounts& drafts) {
  {
    const std::lock_guard lock(mutex_);
    QWICK_ASSERT(events_.size() < events_.capacity());
    TokenLogprobs* kept = logprobs != nullptr ? &logprobs_.emplace_back(*logprobs) : nullptr;
    events_.push_back({token, end, Clock::now(), kept, drafts});
  }
  wake_reader();
}

void TokenStream::fail(const std::exception_ptr& failure) {
  {
    const std::lock_guard lock(mutex_);
    failure_ = own_copy(failure);
  }
  wake_reader();
}

void TokenStream::wake_reader() {
  changed_.notify_one();
  const std::lock_guard lock(on_ready_mutex_);
  if (on_ready_) on_ready_();
}

const TokenStream::Event* TokenStream::next(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  if (patience.count() > 0) changed_.wait_for(lock, patience, [&] { return read_ < events_.size() || failure_; });
  if (read_ < events_.size()) return &events_[read_++];
  if (failure_) std::rethrow_exception(failure_);
  return nullptr;
}

std::optional<TokenStream::Start> TokenStream::start() const {
  const std::lock_guard lock(mutex_);
  return start_;
}

std::optional<int> TokenStream::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void TokenStream::detach() {
  cancel();
  const std::lock_guard lock(on_ready_mutex_);
  on_ready_ = nullptr;
}

}  // namespace qwick
