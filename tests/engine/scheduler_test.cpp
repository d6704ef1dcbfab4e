#include "engine/scheduler.h"

#include <gtest/gtest.h>

#include <random>

#include "engine/rig.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

using End = TokenStream::Event::End;

TEST(Scheduler, EndsAtTheLimitOrAtAStopToken) {
  Rig rig({.pages = 4}, {16, 1});
  const Tokens prompt(40, 1), reply = cold_reply(prompt, 9);
  rig.run({.prompt = prompt, .max_tokens = 9});
  EXPECT_EQ(rig.last_end, End::kLength);
  const auto stream = rig.add({.prompt = prompt, .max_tokens = 9, .stop_tokens = {reply[3]}});
  rig.drain();
  EXPECT_EQ(rig.read(*stream), cold_reply(prompt, 4));
  EXPECT_EQ(rig.last_end, End::kStopToken);
}

TEST(Scheduler, AConstraintThatGivesUpFailsItsOwnRequestAlone) {
  struct GivingUp final : TokenConstraint {
    TokenRestriction restriction() const override { return {}; }
    void advance(Token /*token*/) override { throw Error(ErrorKind::kUnsupported, "too complex"); }
  };
  Rig rig({.pages = 8}, {16, 2});
  const auto other = rig.add({.prompt = {1}, .max_tokens = 9});
  const auto failing = rig.add({.prompt = {2}, .max_tokens = 9, .constraint = std::make_shared<GivingUp>()});
  rig.drain();
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported, "too complex", [&] { rig.read(*failing); }));
  EXPECT_EQ(rig.read(*other), cold_reply({1}, 9));
}

TEST(Scheduler, ALongPromptStallsNeitherAStreamNorAShortPrompt) {
  Rig rig({.pages = 100, .slots = 8}, {64, 4});
  const auto stream = rig.add({.prompt = {1}, .max_tokens = 100});
  rig.step();
  rig.read(*stream);
  const auto long_one = rig.add({.prompt = Tokens(2000, 2)});
  EXPECT_EQ(rig.step(), 1 + 16);
  const auto short_one = rig.add({.prompt = Tokens(20, 3)});
  rig.step();
  rig.step();
  EXPECT_EQ(rig.read(*stream).size(), 3);
  EXPECT_EQ(rig.read(*short_one).size(), 1);
  stream->cancel();
  EXPECT_EQ(rig.step(), 64);
}

TEST(Scheduler, ShortPromptsDoNotStarveALongOne) {
  Rig rig({.pages = 100}, {16, 4});
  const auto long_one = rig.add({.prompt = Tokens(100, 0)});
  for (int step = 1; step <= 25; ++step) {
    rig.add({.prompt = Tokens(16, step)});
    rig.step();
  }
  EXPECT_EQ(rig.read(*long_one).size(), 1);
}

TEST(Scheduler, RequestsBeyondTheLimitWaitTheirTurn) {
  Rig rig({.pages = 100}, {16, 2});
  for (int i = 0; i < 5; ++i) rig.add({.prompt = {i}, .max_tokens = 3});
  EXPECT_EQ(rig.step(), 2);
  EXPECT_EQ(rig.scheduler.statistics().running, 2);
  EXPECT_EQ(rig.scheduler.statistics().waiting, 3);
  rig.drain();
  EXPECT_EQ(rig.scheduler.statistics().generated_tokens, 15);
}

TEST(Scheduler, WhenMemoryRunsShortTheYoungestIsPreemptedAndResumes) {
  Rig rig({.pages = 5}, {16, 2});
  const auto older = rig.add({.prompt = {1}, .max_tokens = 100}), younger = rig.add({.prompt = {2}, .max_tokens = 100});
  for (int step = 0; step < 100; ++step) rig.step();
  EXPECT_EQ(rig.read(*older), cold_reply({1}, 100));
  rig.drain();
  EXPECT_EQ(rig.read(*younger), cold_reply({2}, 100));
  EXPECT_EQ(rig.scheduler.statistics().preemptions, 1);
  EXPECT_EQ(rig.scheduler.statistics().prefilled_tokens, 2 + 32);  // it lost one page
}

TEST(Scheduler, AFailedStepFailsItsRequestsAndLeaksNothing) {
  Rig rig({.pages = 8, .slots = 2}, {16, 1});
  const auto stream = rig.add({.prompt = Tokens(50, 7)}), waiting = rig.add({.prompt = {1}});
  schedule(rig.scheduler);
  rig.scheduler.abandon(std::make_exception_ptr(Error(ErrorKind::kBadModel, "broken")));
  EXPECT_TRUE(fails_with(ErrorKind::kBadModel, "broken", [&] { rig.read(*stream); }));
  rig.drain();
  EXPECT_EQ(rig.read(*waiting), cold_reply({1}, 1));
  EXPECT_TRUE(rig.cache.is_consistent({}));
}

TEST(Scheduler, ADeviceThatIsLostInACopyLeaksNothing) {
  Rig rig({.pages = 8, .slots = 4}, {16, 1});
  const Tokens prompt(50, 7);
  rig.run({.prompt = prompt});
  rig.memory.is_lost = true;
  rig.add({.prompt = prompt + Tokens{1}});
  EXPECT_THROW(schedule(rig.scheduler), Error);
  rig.scheduler.abandon(std::make_exception_ptr(Error(ErrorKind::kIo, "lost")));
  EXPECT_TRUE(rig.cache.is_consistent({}));
}

TEST(Scheduler, DraftsThatALostDeviceCannotCommitAreNotRemembered) {
  Rig rig({.pages = 8, .slots = 4}, {16, 1}, 3);
  rig.add({.prompt = {1, 2}, .max_tokens = 50});
  for (int i = 0; i < 3; ++i, rig.scheduler.commit()) rig.memory.forward(schedule(rig.scheduler));
  ASSERT_GT(rig.scheduler.statistics().drafts.accepted, 0);
  rig.memory.is_lost = true;
  rig.scheduler.shut_down(std::make_exception_ptr(Error(ErrorKind::kIo, "unloaded")));
  EXPECT_TRUE(rig.cache.is_consistent({}));
  rig.cache.for_each_entry([](std::span<const Token> tokens, const Lease&) { EXPECT_LE(tokens.size(), 2); });
}

TEST(Scheduler, AFailureBeforeAnythingIsScheduledIsNotRetried) {
  Rig rig({.pages = 4, .slots = 2}, {8, 1});
  const auto stream = rig.add({.prompt = {1, 2}});
  rig.scheduler.abandon(std::make_exception_ptr(Error(ErrorKind::kOutOfMemory, "no room")));
  ASSERT_TRUE(rig.scheduler.idle());
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, "no room", [&] { rig.read(*stream); }));
}

void expect_cold_results(Rig& rig, const Request& request, TokenStream& stream) {
  const Tokens reply = rig.read(stream);
  const int count = stream.cancelled() ? static_cast<int>(reply.size()) : request.max_tokens;
  EXPECT_EQ(reply, cold_reply(request.prompt, count));
  if (reply.empty() || !request.prompt_logprobs) return;
  for (size_t length = 1; length < request.prompt.size(); ++length) {
    EXPECT_EQ(stream.prompt_logprobs()[length - 1].logprob,
              TokenMemory::next_token(std::span(request.prompt).first(length)));
  }
}

TEST(Scheduler, AnyMixUnderATinyBudgetGivesEachRequestItsColdAnswer) {
  std::uint64_t preemptions = 0, cached = 0, accepted = 0, chained = 0;
  for (unsigned seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
    const CacheLimits room = {.pages = 7 + below(10),
                              .slots = seed % 2 == 0 ? 0 : 2 + below(5),
                              .bytes = (15 + below(20)) * TokenMemory::kPageBytes};
    const std::array<std::optional<int>, 3> draft_depths = {0, std::nullopt, 1 + below(kMaxDraftDepth)};
    Rig rig(room, {.rows = 3 + below(60), .sequences = 1 + below(6), .may_chain = seed % 5 < 3},
            draft_depths[seed % 3]);
    rig.is_draft_right = [&] { return below(4) != 0; };
    std::vector<std::pair<Request, std::shared_ptr<TokenStream>>> requests;
    Tokens base = {1};
    for (int i = 0; i < 25; ++i) {
      base.resize(std::min<size_t>(below(3) == 0 ? below(base.size()) : base.size(), 80));
      Request request = {.prompt = base + Tokens(1 + below(40), below(2)), .max_tokens = 1 + below(80)};
      request.branch_points = {below(request.prompt.size() + 1), below(request.prompt.size() + 1)};
      request.use_cache = below(8) != 0;
      if (below(8) == 0) request.prompt_logprobs = 0;
      base = request.prompt + cold_reply(request.prompt, request.max_tokens);
      requests.emplace_back(request, rig.add(request));
      if (below(3) == 0) rig.scheduler.add(ReadAhead{request.prompt + Tokens(below(60), 1), base});
      for (int steps = below(below(4) == 0 ? 300 : 10); steps > 0; --steps) rig.step();
      if (below(5) == 0) requests[below(requests.size())].second->cancel();
      ASSERT_LE(rig.memory.resident_bytes(), room.bytes);
    }
    rig.drain();
    for (const auto& [request, stream] : requests) expect_cold_results(rig, request, *stream);
    EXPECT_TRUE(rig.cache.is_consistent({}));
    preemptions += rig.scheduler.statistics().preemptions;
    cached += rig.scheduler.statistics().cached_tokens;
    accepted += rig.scheduler.statistics().drafts.accepted;
    chained += rig.memory.chained_steps;
  }
  EXPECT_GT(chained, 2000);
  EXPECT_GT(accepted, 10000);
  EXPECT_GT(preemptions, 20);
  EXPECT_GT(cached, 10000);
}

}  // namespace
}  // namespace qwick::test
