#include "chat/reply_parser.h"

#include <utility>

namespace qwick {

ReplyParser::ReplyParser(const Tokenizer& tokenizer, Mode mode, Options options)
    : detokenizer_(tokenizer, options.special_tokens),
      stops_(std::move(options.stop_strings), options.include_stop_string),
      tags_(mode == Mode::kRaw ? std::nullopt : find_think_tags(tokenizer)),
      state_(!tags_                ? State::kAnswer
             : mode == Mode::kChat ? State::kUndecided
                                   : State::kBeforeThoughts),
      min_tokens_(options.min_tokens) {}

Delta ReplyParser::push(Token token) {
  ++tokens_;
  if (!tags_ || (token != tags_->open && token != tags_->close)) return take_text(detokenizer_.push(token));

  // A tag ends any character that was left unfinished.
  Delta delta = take_text(detokenizer_.finish());
  const bool opens = token == tags_->open && (state_ == State::kUndecided || state_ == State::kBeforeThoughts);
  const bool closes = token == tags_->close && (state_ == State::kBeforeThoughts || state_ == State::kThoughts);
  if (opens || closes) {
    state_ = opens ? State::kBeforeThoughts : State::kBeforeAnswer;
    padding_.clear();
  } else {
    const Delta as_text = take_text(detokenizer_.push(token));
    delta.reasoning += as_text.reasoning;
    delta.text += as_text.text;
  }
  return delta;
}

Delta ReplyParser::finish(bool cut_off) {
  Delta delta = cut_off ? Delta{} : take_text(detokenizer_.finish());
  if (state_ == State::kThoughts) {
    delta.reasoning += padding_;
  } else {
    delta.text += pass_answer(padding_);
  }
  padding_.clear();
  delta.text += stops_.finish();
  return delta;
}

Delta ReplyParser::take_text(std::string_view text) {
  const size_t first = text.find_first_not_of(kTagPadding);
  if (first == std::string_view::npos && state_ != State::kAnswer) {
    if (state_ == State::kUndecided || state_ == State::kThoughts) padding_ += text;
    return {};
  }
  if (state_ == State::kBeforeThoughts || state_ == State::kBeforeAnswer) text.remove_prefix(first);

  std::string run = std::exchange(padding_, {});
  run += text;
  if (state_ == State::kBeforeThoughts || state_ == State::kThoughts) {
    state_ = State::kThoughts;
    padding_ = run.substr(run.find_last_not_of(kTagPadding) + 1);
    run.resize(run.size() - padding_.size());
    return {.reasoning = std::move(run)};
  }
  state_ = State::kAnswer;
  return {.text = pass_answer(run)};
}

std::string ReplyParser::pass_answer(std::string_view text) {
  return tokens_ <= min_tokens_ ? std::string(text) : stops_.push(text);
}

}  // namespace qwick
