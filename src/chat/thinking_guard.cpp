#include "chat/thinking_guard.h"

#include <algorithm>
#include <utility>

namespace qwick {
namespace {

// A model that is cut off in mid-sentence tends to go on thinking in its answer.
constexpr std::string_view kClosingPhrase = "\n\nI must answer now.\n";
constexpr int kShortestLoop = 256, kLongestLoop = 4096;  // in tokens past the first copy
constexpr int kRoomForAnAnswer = 512;

}  // namespace

int LoopDetector::push(Token token) {
  int longest = 0;
  for (int passage = 1; passage <= std::min(count_, kLongestPassage); ++passage) {
    int& repeated = repeated_[passage - 1];
    repeated = token == recent_[(count_ - passage) % kLongestPassage] ? repeated + 1 : 0;
    if (repeated >= (kFewestCopies - 1) * passage) longest = std::max(longest, repeated);
  }
  recent_[count_++ % kLongestPassage] = token;
  return longest;
}

ThinkingGuard::ThinkingGuard(const Tokenizer& tokenizer, const ThinkTags& tags, Options options)
    : tokenizer_(&tokenizer),
      tags_(tags),
      options_(std::move(options)),
      closing_(tokenizer.encode(options_.budget == 0 ? "" : kClosingPhrase)),
      no_answers_(options_.end_tokens),
      state_(options_.starts_in_thoughts ? State::kThoughts : State::kUndecided) {
  closing_.push_back(tags.close);
  no_answers_.insert(no_answers_.end(), {tags.open, tags.close});
  check_budget();
}

TokenRestriction ThinkingGuard::restriction() const {
  const bool has_called = options_.calls_in_thoughts && options_.calls_in_thoughts->has_calls();
  if (has_called && state_ == State::kBeforeAnswer) return {.banned = std::span(no_answers_).last(2)};
  if (has_called && state_ == State::kThoughts) return {};
  if (state_ == State::kThoughts) return {.banned = options_.end_tokens, .substitute = tags_.close};
  if (state_ == State::kClosing) return {.forced = closing_[closed_]};
  if (state_ == State::kBeforeAnswer) return {.banned = no_answers_};
  return {};
}

void ThinkingGuard::advance(Token token) {
  if (state_ == State::kAnswer) return;
  if (options_.calls_in_thoughts && (state_ == State::kThoughts || state_ == State::kClosing) && token != tags_.close) {
    options_.calls_in_thoughts->push(tokenizer_->bytes(token));
  }
  if (state_ == State::kUndecided && token == tags_.open) {
    state_ = State::kThoughts;
  } else if (state_ == State::kUndecided || state_ == State::kBeforeAnswer) {
    if (tokenizer_->bytes(token).find_first_not_of(kTagPadding) != std::string_view::npos) state_ = State::kAnswer;
    return;
  } else if (token == tags_.close) {
    state_ = State::kBeforeAnswer;
  } else if (state_ == State::kClosing) {
    ++closed_;
  } else {
    ++thoughts_;
    if (is_endless(loops_.push(token))) {
      state_ = State::kClosing;
      cut_ = ThinkingCut::kLoop;
    }
  }
  ++reasoning_tokens_;
  check_budget();
}

bool ThinkingGuard::is_endless(int repeated_tokens) const {
  const int room = options_.max_tokens - thoughts_ - static_cast<int>(closing_.size());
  const bool is_last_chance = room > 0 && room <= std::min(kRoomForAnAnswer, options_.max_tokens / 8);
  return repeated_tokens >= (is_last_chance ? kShortestLoop : kLongestLoop);
}

void ThinkingGuard::check_budget() {
  if (state_ != State::kThoughts || thoughts_ != options_.budget) return;
  state_ = State::kClosing;
  cut_ = ThinkingCut::kBudget;
}

}  // namespace qwick
