#include "engine/scheduler.h"

#include <gtest/gtest.h>

#include <random>

#include "support/errors.h"
#include "support/token_memory.h"

namespace qwick::test {
namespace {

using Tokens = std::vector<Token>;
using End = TokenStream::Event::End;

Tokens cold_reply(Tokens tokens, int count) {
  for (int i = 0; i < count; ++i) tokens.push_back(TokenMemory::next_token(tokens));
  return {tokens.end() - count, tokens.end()};
}

Tokens operator+(Tokens a, const Tokens& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

struct Rig {
  Rig(int pages, int slots, int max_rows) : cache(memory, pages, slots), scheduler(cache, max_rows) {}

  std::shared_ptr<TokenStream> add(const Request& request) {
    auto stream = std::make_shared<TokenStream>(request.max_tokens);
    scheduler.add(request, stream);
    return stream;
  }
  void step() {
    memory.forward(scheduler.schedule());
    scheduler.commit();
  }
  void drain() {
    while (!scheduler.idle()) step();
  }
  Tokens read(TokenStream& stream) {
    Tokens tokens;
    while (const TokenStream::Event* event = stream.next({})) {
      tokens.push_back(event->token);
      last_end = event->end;
    }
    return tokens;
  }
  Tokens run(const Request& request) {
    memory.rows_computed = 0;
    const auto stream = add(request);
    drain();
    return read(*stream);
  }

  TokenMemory memory;
  PrefixCache cache;
  Scheduler scheduler;
  End last_end = End::kNo;
};

TEST(Scheduler, EndsAtTheLimitOrAtAStopToken) {
  Rig rig(4, 0, 16);
  const Tokens prompt(40, 1), reply = cold_reply(prompt, 9);
  EXPECT_EQ(rig.run({.prompt = prompt, .max_tokens = 9}), reply);
  EXPECT_EQ(rig.last_end, End::kLength);
  EXPECT_EQ(rig.run({.prompt = prompt, .max_tokens = 9, .stop_tokens = {reply[3]}}), cold_reply(prompt, 4));
  EXPECT_EQ(rig.last_end, End::kStopToken);
}

// The template rewrites the end of the prompt and the reply, as Qwen's do. Two slots are the fewest that a plan gives.
TEST(Scheduler, AChatTurnComputesOnlyWhatIsNew) {
  for (const int slots : {0, 2}) {
    Rig rig(8, slots, 16);
    Tokens history(50, 7);
    int known = 0;
    for (int turn = 0; turn < 5; ++turn) {
      const Tokens prompt = history + Tokens{1001, 1002};
      const int stable = static_cast<int>(history.size());
      const Tokens reply = rig.run({.prompt = prompt, .max_tokens = 10, .snapshot_at = stable});
      EXPECT_EQ(reply, cold_reply(prompt, 10));
      EXPECT_EQ(rig.memory.rows_computed, std::ssize(prompt) - known + 9) << slots << " slots, turn " << turn;
      known = stable;
      history = history + reply + Tokens(13, turn);
    }
  }
}

TEST(Scheduler, AnUnchangedReplyIsNotReadAgain) {
  Rig rig(8, 2, 16);
  const Tokens prompt(50, 7), next = prompt + rig.run({.prompt = prompt, .max_tokens = 10}) + Tokens{1, 2};
  EXPECT_EQ(rig.run({.prompt = next}), cold_reply(next, 1));
  EXPECT_EQ(rig.memory.rows_computed, 3);
}

TEST(Scheduler, WithoutTheCacheNothingIsReusedOrKept) {
  Rig rig(8, 0, 16);
  for (const bool use_cache : {false, true, false}) {
    rig.run({.prompt = Tokens(50, 7), .use_cache = use_cache});
    EXPECT_EQ(rig.memory.rows_computed, 50);
  }
}

TEST(Scheduler, ACancelledPrefillIsKept) {
  Rig rig(8, 2, 16);
  const Request request = {.prompt = Tokens(50, 7)};
  const auto stream = rig.add(request);
  rig.step();
  stream->cancel();
  EXPECT_EQ(rig.run(request), cold_reply(request.prompt, 1));
  EXPECT_EQ(rig.memory.rows_computed, 50 - 16);
}

TEST(Scheduler, AFailedStepFailsItsRequestsAndLeaksNothing) {
  Rig rig(8, 2, 16);
  const auto stream = rig.add({.prompt = Tokens(50, 7)});
  rig.scheduler.schedule();
  rig.scheduler.abandon(std::make_exception_ptr(Error(ErrorKind::kBadModel, "broken")));
  EXPECT_TRUE(fails_with(ErrorKind::kBadModel, "broken", [&] { rig.read(*stream); }));
  EXPECT_TRUE(rig.scheduler.idle());
  EXPECT_TRUE(rig.cache.is_consistent({}));
}

TEST(Scheduler, AFailureBeforeAnythingIsScheduledIsNotRetried) {
  Rig rig(4, 2, 8);
  const auto stream = rig.add({.prompt = {1, 2}, .max_tokens = 1});
  rig.scheduler.abandon(std::make_exception_ptr(Error(ErrorKind::kOutOfMemory, "no room")));
  ASSERT_TRUE(rig.scheduler.idle());
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, "no room", [&] { rig.read(*stream); }));
}

TEST(Scheduler, AnyMixUnderATinyBudgetGivesEachRequestItsColdAnswer) {
  for (unsigned seed = 0; seed < 24; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
    Rig rig(6 + below(6), seed % 2 == 0 ? 0 : 2 + below(3), 3 + below(60));
    std::vector<std::pair<Request, std::shared_ptr<TokenStream>>> requests;
    Tokens base = {1};
    for (int i = 0; i < 25; ++i) {
      base.resize(std::min<size_t>(below(3) == 0 ? below(base.size()) : base.size(), 80));
      Request request = {.prompt = base + Tokens(1 + below(40), below(2)), .max_tokens = 1 + below(40)};
      request.snapshot_at = below(request.prompt.size() + 1);
      request.use_cache = below(8) != 0;
      base = request.prompt + cold_reply(request.prompt, request.max_tokens);
      requests.emplace_back(request, rig.add(request));
      for (int steps = below(20); steps > 0; --steps) rig.step();
      if (below(5) == 0) requests[below(requests.size())].second->cancel();
    }
    rig.drain();
    for (const auto& [request, stream] : requests) {
      const Tokens reply = rig.read(*stream);
      const int count = stream->cancelled() ? static_cast<int>(reply.size()) : request.max_tokens;
      ASSERT_EQ(reply, cold_reply(request.prompt, count)) << "seed " << seed;
    }
    EXPECT_TRUE(rig.cache.is_consistent({})) << "seed " << seed;
  }
}

}  // namespace
}  // namespace qwick::test
