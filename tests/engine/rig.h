#pragma once

#include <gtest/gtest.h>

#include "engine/scheduler.h"
#include "support/schedule.h"
#include "support/token_memory.h"

namespace qwick::test {

inline Tokens cold_reply(Tokens tokens, int count) {
  for (int i = 0; i < count; ++i) tokens.push_back(TokenMemory::next_token(tokens));
  return {tokens.end() - count, tokens.end()};
}

// Stands in for a vision tower. A token's embedding is one number.
class TokenEncoder final : public PictureEncoder {
 public:
  static constexpr int kPieces = 5;
  static Token value_of(const Pixels& picture, int token) { return static_cast<Token>(picture.digest[1] / 2 + token); }

  bool has_begun(const Pixels& picture) const override { return pieces_ > 0 && digest_ == picture.digest; }
  bool has_finished(const Pixels& picture) const override { return has_begun(picture) && pieces_ == kPieces; }
  void advance(const Pixels& picture) override {
    pieces_ = has_begun(picture) ? pieces_ + 1 : 1;
    digest_ = picture.digest;
    values_.assign(picture.tokens(), 0);
    for (int token = 0; pieces_ == kPieces && token < picture.tokens(); ++token)
      values_[token] = value_of(picture, token);
    ++all_pieces;
  }
  Batch::Injection injection(int token) const override { return {.embedding = {&values_.at(token), 1}}; }

  int all_pieces = 0;

 private:
  Pixels::Digest digest_{};
  int pieces_ = 0;
  std::vector<float> values_;
};

// A scheduler, stepped by hand over a stand-in for the model.
struct Rig {
  Rig(const CacheLimits& room, const StepLimits& limits, std::optional<int> draft_depth = 0)
      : cache(memory, room),
        scheduler(
            cache, limits,
            {draft_depth, [this](const Batch& batch, int /*level*/) { draft(batch); }, [this] { return now; }},
            [this](const Batch& batch) { memory.forward(batch); }, &encoder) {}

  void draft(const Batch& batch) {
    memory.draft(batch);
    for (const Batch::Output& output : batch.outputs) *output.token += is_draft_right() ? 0 : 1;
    now += draft_seconds;
  }

  std::shared_ptr<TokenStream> add(const Request& request) {
    end_chain();
    auto stream = std::make_shared<TokenStream>(request.max_tokens);
    scheduler.add(request, stream);
    return stream;
  }
  // Returns how many rows it had.
  int step(bool may_extend_chain = true) {
    const int rows = run_step(scheduler, memory, may_extend_chain);
    now += step_seconds(rows);
    scheduler.commit();
    if (const Pixels* picture = scheduler.picture_to_encode()) {
      encoder.advance(*picture);
      scheduler.count_encoding(*picture, 0);
    }
    return rows;
  }
  void end_chain() {
    if (scheduler.has_step_under_way()) step(false);
  }
  int drain() {
    int rows = 0;
    while (!scheduler.idle()) rows += step();
    return rows;
  }
  Tokens read(TokenStream& stream) {
    Tokens tokens;
    while (const TokenStream::Event* event = stream.next({})) {
      tokens.push_back(event->token);
      last_end = event->end;
    }
    return tokens;
  }
  // Checks the reply, and returns how many of the prompt's tokens were computed.
  int run(const Request& request) {
    const auto stream = add(request);
    const int rows = drain();
    EXPECT_EQ(read(*stream), cold_reply(request.prompt, request.max_tokens));
    return rows - (request.max_tokens - 1);
  }

  std::function<bool()> is_draft_right = [] { return true; };
  // A made-up machine's time.
  std::function<double(int rows)> step_seconds = [](int rows) { return 0.95 + 0.05 * rows; };
  double draft_seconds = 0.1;
  double now = 0;

  TokenMemory memory;
  TokenEncoder encoder;
  PrefixCache cache;
  Scheduler scheduler;
  TokenStream::Event::End last_end = TokenStream::Event::End::kNo;
};

}  // namespace qwick::test
