#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <semaphore>
#include <thread>
#include <utility>

#include "api/private_store.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

const std::vector<Message> kHello = {{"user", "Hello"}};

Token token_of(const Model& model, std::string_view text) { return model.tokenize(text).at(0); }

TEST(Generation, ChunksAddUpToTheReplyAndEachIsAnnounced) {
  Model model = load_tiny("qwen3_5");
  std::counting_semaphore<> ready(0);
  GenerateOptions options = {.seed = 1, .max_tokens = 9, .ignore_eos = true, .logprobs = 2};
  const Reply whole = model.chat(kHello, options);
  options.on_ready = [&] { ready.release(); };
  Generation generation = model.start_chat(kHello, options);
  EXPECT_EQ(generation.reply().prompt_token_ids, model.tokenize_chat(kHello));
  std::string text;
  for (size_t i = 0; !generation.done(); ++i) {
    ready.acquire();
    const Chunk chunk = generation.next().value();
    EXPECT_EQ(chunk.logprobs, std::vector{whole.logprobs.at(i)});
    text += chunk.delta.text;
  }
  EXPECT_EQ(text, whole.text);
  EXPECT_EQ(generation.reply().token_ids, whole.token_ids);
}

TEST(Generation, LogprobsAreThoseOfTheUnbiasedLogits) {
  Model model = load_tiny("qwen3");
  const std::vector<Token> prompt = {5, 6, 7, 8};
  const Reply reply = model.complete(
      prompt, {.temperature = 0.5F, .max_tokens = 1, .logit_bias = {{9, 100}}, .logprobs = 3, .prompt_logprobs = 3});
  std::vector<TokenLogprobs> all = reply.prompt_logprobs;
  all.push_back(reply.logprobs.at(0));
  ASSERT_EQ(all.size(), 4);

  const size_t width = model.info().vocabulary_size;
  const Logits logits = model.logits(prompt, 4);
  for (size_t place = 0; place < all.size(); ++place) {
    std::vector<double> row(logits.values.begin() + place * width, logits.values.begin() + (place + 1) * width);
    const double total =
        std::transform_reduce(row.begin(), row.end(), 0.0, std::plus(), [](double x) { return std::exp(x); });
    EXPECT_EQ(all[place].token, 6 + place);
    EXPECT_NEAR(all[place].logprob, row[6 + place] - std::log(total), 1e-5);
    ASSERT_EQ(all[place].top.size(), 3);
    for (const auto& [token, logprob] : all[place].top) {
      EXPECT_EQ(token, std::ranges::max_element(row) - row.begin());
      EXPECT_NEAR(logprob, std::exchange(row[token], -1e9) - std::log(total), 1e-5);
    }
  }
}

TEST(Generation, NothingStopsAReplyBeforeItsLeastLength) {
  Model model = load_tiny("qwen3");
  const Token a = token_of(model, "a"), b = token_of(model, "b");
  const GenerateOptions by_token = {
      .temperature = 0, .stop_token_ids = {a}, .min_tokens = 3, .logit_bias = {{a, 100}, {b, 50}}};
  EXPECT_EQ(model.complete("x", by_token).token_ids, (std::vector{b, b, b, a}));
  GenerateOptions by_string = {.temperature = 0, .stop = {"a"}, .min_tokens = 3, .logit_bias = {{a, 100}}};
  EXPECT_EQ(model.complete("x", by_string).text, "aaa");
  by_string.include_stop_string = true;
  EXPECT_EQ(model.complete("x", by_string).text, "aaaa");
}

TEST(Generation, AModelThatWouldEndItsTurnInThoughtIsMadeToAnswer) {
  Model model = load_tiny("qwen3_5");
  const Reply reply =
      model.chat(kHello, {.temperature = 0,
                          .think = true,
                          .logit_bias = {{token_of(model, "<|im_end|>"), 100}, {token_of(model, "a"), 50}}});
  EXPECT_EQ(model.detokenize(reply.token_ids), "</think>a<|im_end|>");
  EXPECT_EQ(reply.text, "a");
}

TEST(Generation, ALeastLengthKeepsTagsOutOfTheAnswerToo) {
  Model model = load_tiny("qwen3_5");
  const Reply reply =
      model.chat(kHello, {.temperature = 0,
                          .max_tokens = 2,
                          .think = true,
                          .min_tokens = 2,
                          .logit_bias = {{token_of(model, "</think>"), 100}, {token_of(model, "a"), 50}}});
  EXPECT_EQ(model.detokenize(reply.token_ids), "</think>a");
}

TEST(Generation, ABudgetThatFallsInsideACharacterLeavesItOut) {
  Model model = load_tiny("qwen3_5");
  const Token first_byte = token_of(model, "🦩");
  ASSERT_EQ(model.token_bytes(first_byte), "\xF0");
  const Reply reply = model.chat(
      kHello,
      {.temperature = 0, .max_tokens = 40, .think = true, .logit_bias = {{first_byte, 100}}, .thinking_budget = 1});
  EXPECT_EQ(reply.reasoning, "I must answer now.");
  EXPECT_EQ(reply.thinking_cut, ThinkingCut::kBudget);
}

TEST(Generation, APromptIsTruncatedOnlyWhenThatIsAskedFor) {
  Model model = load_tiny("qwen3_5", {.context = 40});
  std::vector<Token> prompt(100);
  std::iota(prompt.begin(), prompt.end(), 0);
  const Reply reply = model.complete(prompt, {.max_tokens = 1, .truncate_prompt_tokens = 2});
  EXPECT_EQ(reply.prompt_token_ids, (std::vector{98, 99}));
  EXPECT_EQ(reply.truncated_tokens, 98);
  EXPECT_TRUE(fails_with(ErrorKind::kContextOverflow, "100 tokens", [&] { model.start_completion(prompt); }));
}

TEST(Generation, AfterReadingAheadAFollowUpComputesOnlyItsQuestion) {
  for (const char* checkpoint : {"qwen3", "qwen3_5"}) {
    Model model = load_tiny(checkpoint);
    const GenerateOptions options = {
        .seed = 1, .max_tokens = 60, .think = true, .thinking_budget = 5, .read_ahead = true};
    std::vector<Message> messages = kHello;
    for (int turn = 0; turn < 3; ++turn) {
      const Reply reply = model.chat(messages, options);
      const std::string unread =
          model.detokenize(std::span(reply.prompt_token_ids).subspan(reply.timings.cached_tokens));
      EXPECT_TRUE(turn == 0 || unread.find("Why?") < 2) << unread;
      messages.insert(messages.end(), {{"assistant", reply.text}, {"user", "Why?"}});
      while (model.statistics().reading_ahead > 0) std::this_thread::yield();
    }
  }
}

}  // namespace
}  // namespace qwick::test
