#pragma once

#include <gtest/gtest.h>

#include "engine/scheduler.h"
#include "support/token_memory.h"

namespace qwick::test {

inline Tokens cold_reply(Tokens tokens, int count) {
  for (int i = 0; i < count; ++i) tokens.push_back(TokenMemory::next_token(tokens));
  return {tokens.end() - count, tokens.end()};
}

// A scheduler, stepped by hand over a stand-in for the model.
struct Rig {
  Rig(const CacheLimits& room, const StepLimits& limits, std::optional<int> draft_depth = 0)
      : cache(memory, room),
        scheduler(cache, limits,
                  {draft_depth, [this](const Batch& batch, int /*level*/) { draft(batch); }, [this] { return now; }},
                  [this](const Batch& batch) { memory.forward(batch); }) {}

  void draft(const Batch& batch) {
    memory.draft(batch);
    for (const Batch::Output& output : batch.outputs) *output.token += is_draft_right() ? 0 : 1;
    now += draft_seconds;
  }

  std::shared_ptr<TokenStream> add(const Request& request) {
    auto stream = std::make_shared<TokenStream>(request.max_tokens);
    scheduler.add(request, stream);
    return stream;
  }
  // Returns how many rows it had.
  int step() {
    const Batch& batch = scheduler.schedule();
    memory.forward(batch);
    now += step_seconds(batch.rows());
    scheduler.commit();
    return batch.rows();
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
  PrefixCache cache;
  Scheduler scheduler;
  TokenStream::Event::End last_end = TokenStream::Event::End::kNo;
};

}  // namespace qwick::test
