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
  Rig(const CacheLimits& room, const StepLimits& limits) : cache(memory, room), scheduler(cache, limits) {}

  std::shared_ptr<TokenStream> add(const Request& request) {
    auto stream = std::make_shared<TokenStream>(request.max_tokens);
    scheduler.add(request, stream);
    return stream;
  }
  // Returns how many rows it had.
  int step() {
    const Batch& batch = scheduler.schedule();
    memory.forward(batch);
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

  TokenMemory memory;
  PrefixCache cache;
  Scheduler scheduler;
  TokenStream::Event::End last_end = TokenStream::Event::End::kNo;
};

}  // namespace qwick::test
