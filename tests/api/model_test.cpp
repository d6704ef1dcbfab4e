#include "qwick/model.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <thread>

#include "api/private_store.h"
#include "base/machine/machine.h"
#include "support/environment.h"
#include "support/errors.h"
#include "support/system.h"

namespace qwick::test {
namespace {

GenerateOptions seeded(int max_tokens, std::uint64_t seed = 1) {
  return {.temperature = 1, .seed = seed, .max_tokens = max_tokens, .ignore_eos = true};
}

GenerateOptions cold(GenerateOptions options) {
  options.use_cache = false;
  return options;
}

class Chat : public testing::TestWithParam<std::tuple<std::string, bool>> {};

TEST_P(Chat, ATurnComputesOnlyWhatIsNewAndAnswersAsIfCold) {
  Model model = load_tiny(std::get<0>(GetParam()));
  GenerateOptions options = seeded(6);
  options.think = std::get<1>(GetParam());
  const auto think_block = std::ssize(model.tokenize("\n<think>\n\n</think>\n\n"));
  std::vector<Message> messages = {{"system", "Crate 12 holds 40 lanterns."}};
  std::vector<Token> last_prompt;
  for (const char* question : {"How many?", "Where?", "Why?"}) {
    messages.push_back({"user", question});
    const Reply reply = model.chat(messages, options);
    EXPECT_GE(reply.timings.cached_tokens, std::ssize(last_prompt) - think_block);
    EXPECT_EQ(reply.token_ids, model.chat(messages, cold(options)).token_ids);
    messages.push_back({"assistant", reply.text, reply.reasoning});
    last_prompt = reply.prompt_token_ids;
  }
}

INSTANTIATE_TEST_SUITE_P(DenseAndHybrid, Chat, testing::Combine(testing::Values("qwen3", "qwen3_5"), testing::Bool()));

int threads_bound_to(std::string_view cpus) {
  int count = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(thread.path() / "status");
    for (std::string word; status >> word;) {
      if (word == "Cpus_allowed_list:" && status >> word && word == cpus) ++count;
    }
  }
  return count;
}

TEST(Model, PlacesItsOwnThreadsAndNotTheCallers) {
  const ScopedVariable two_nodes("HWLOC_SYNTHETIC", "package:2 numa:1 core:1 pu:1");
  if (choose_threads(2).placement.cpus.empty()) GTEST_SKIP() << "needs CPUs 0 and 1, and a quota of two";
  const CpuList before = thread_affinity();
  const Model model = load_tiny("qwen3");
  EXPECT_EQ(thread_affinity(), before);
  EXPECT_EQ(model.info().threads_reason, "the number asked for, on CPUs 0-1");
  if (kIsWindows) GTEST_SKIP() << "the rest reads /proc";
  // Each thread places itself once it runs, which on a busy machine may be well after the model has loaded.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (threads_bound_to("0") * threads_bound_to("1") == 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
  }
  EXPECT_EQ(threads_bound_to("0"), 1);
  EXPECT_EQ(threads_bound_to("1"), 1);
}

TEST(Model, CallsFromManyThreadsGetWhatEachGetsAlone) {
  Model model = load_tiny("qwen3_5_moe", {.context = 64});
  const auto ask = [&](int caller) {
    return model.complete(std::string(3 + caller, 'a'), seeded(12, caller)).token_ids;
  };
  std::vector<std::future<std::vector<Token>>> together(10);
  for (int caller = 0; caller < 10; ++caller) together[caller] = std::async(std::launch::async, ask, caller);
  for (auto& reply : together) reply.wait();
  for (int caller = 0; caller < 10; ++caller) {
    EXPECT_EQ(together[caller].get(), model.complete(std::string(3 + caller, 'a'), cold(seeded(12, caller))).token_ids);
  }
}

TEST(Model, AReplyEndsWhenTheContextIsFull) {
  Model model = load_tiny("qwen3_5", {.context = 40});
  const Reply reply = model.complete(std::vector<Token>(33, 5), seeded(32000));
  EXPECT_EQ(reply.token_ids.size(), 7);
  EXPECT_EQ(reply.finish_reason, FinishReason::kLength);
  EXPECT_TRUE(fails_with(ErrorKind::kContextOverflow, "41 tokens", [&] { model.complete(std::vector<Token>(41, 5)); }));
}

TEST(Model, PenaltiesKeepTokensFromRepeating) {
  Model model = load_tiny("llama");
  const auto distinct_tokens = [&](float penalty) {
    GenerateOptions options = {.temperature = 0, .frequency_penalty = penalty, .max_tokens = 40, .ignore_eos = true};
    std::vector<Token> tokens = model.complete("a", options).token_ids;
    std::ranges::sort(tokens);
    return std::ranges::unique(tokens).begin() - tokens.begin();
  };
  EXPECT_GT(distinct_tokens(2), distinct_tokens(-2) + 20);
}

TEST(Model, CancellingOrThrowingInTheCallbackLeavesItUsable) {
  Model model = load_tiny("qwen3_5");
  const std::vector<Token> expected = model.complete("Hello", seeded(8)).token_ids;
  std::atomic<bool> cancel = false;
  GenerateOptions options = seeded(1000);
  options.cancel = &cancel;
  options.on_delta = [&](const Delta&) { cancel = true; };
  EXPECT_EQ(model.complete("Hello", options).finish_reason, FinishReason::kCancelled);
  options.cancel = nullptr;
  options.on_delta = [](const Delta&) { throw std::logic_error("from the caller"); };
  EXPECT_THROW(model.complete("Hello", options), std::logic_error);
  EXPECT_EQ(model.complete("Hello", seeded(8)).token_ids, expected);
}

TEST(Model, BadOptionsAreNamed) {
  Model model = load_tiny("llama");
  const std::vector<std::pair<const char*, GenerateOptions>> cases = {
      {"temperature", {.temperature = NAN}},
      {"top_k", {.top_k = -2}},
      {"top_p", {.top_p = 1.5F}},
      {"min_p", {.min_p = -1}},
      {"repetition_penalty", {.repetition_penalty = 0}},
      {"presence_penalty", {.presence_penalty = 3}},
      {"frequency_penalty", {.frequency_penalty = -3}},
      {"max_tokens", {.max_tokens = 0}},
      {"stop_token_ids", {.stop_token_ids = {1 << 20}}}};
  for (const auto& test : cases) {
    EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, test.first, [&] { model.complete("a", test.second); }));
  }
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "empty", [&] { model.complete(""); }));
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "-1", [&] { model.complete(std::vector<Token>{-1}); }));
}

TEST(Model, TextSurvivesTokenizing) {
  const Model model = load_tiny("qwen3");
  EXPECT_EQ(model.detokenize(model.tokenize("<|im_start|>𠮷野🦩")), "<|im_start|>𠮷野🦩");
}

}  // namespace
}  // namespace qwick::test
