#include <gtest/gtest.h>

#include <cmath>

#include "backends/cuda/open.h"
#include "ops/conformance/random_tensors.h"
#include "ops/sampling/logprobs.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

// A head alone, whose logits the host's sampler gets too.
class CudaSampling : public testing::Test {
 protected:
  static constexpr int kWidth = 32, kVocabulary = 4099;  // two segments

  CudaSampling() {
    backend->configure({}, 1);
    x = backend->add_rows(kWidth);
    norm = {tensors.vector(kWidth, 2, 3), 1e-5F};
    head.weight = tensors.matrix({Format::kF16, kVocabulary, kWidth});
    batch.add_text(std::vector<Token>{0}, 0, pages, kNoSlot);
  }

  void step(const std::vector<float>& input) {
    backend->upload(input, x);
    backend->begin(batch);
    backend->head(x, norm, head);
    backend->finish();
  }

  void expect_the_hosts_tokens(const std::vector<SamplingRule>& rules) {
    std::vector<Token> tokens(rules.size());
    batch.outputs = {{.logits = logits}};
    for (size_t i = 0; i < rules.size(); ++i) batch.outputs.push_back({.token = &tokens[i], .rule = rules[i]});
    step(hidden);
    for (size_t i = 0; i < rules.size(); ++i) EXPECT_EQ(tokens[i], Sampler().sample(logits, rules[i])) << "rule " << i;
  }

  const std::unique_ptr<Backend> backend = cuda::open_backend();
  RandomTensors tensors{*backend};
  const std::vector<PageId> pages = {0};
  const std::vector<float> hidden = tensors.values(kWidth, -1, 1);
  std::vector<float> logits = std::vector<float>(kVocabulary);
  Rows x{};
  Norm norm;
  OutputHead head;
  Batch batch;
};

TEST_F(CudaSampling, DrawsWhatTheHostDrawsUnderEveryFilter) {
  std::vector<SamplingRule> rules;
  for (const int top_k : {0, 1, 20, 700, 5000}) {
    for (const float top_p : {1.0F, 0.8F, 0.3F, 0.0F}) {
      for (const float min_p : {0.0F, 0.2F}) {
        const auto position = static_cast<int>(rules.size());
        rules.push_back(
            {.temperature = 1.5F, .top_k = top_k, .top_p = top_p, .min_p = min_p, .seed = 7, .position = position});
      }
    }
  }
  expect_the_hosts_tokens(rules);
}

TEST_F(CudaSampling, ObeysPenaltiesBansAndForcedTokens) {
  expect_the_hosts_tokens({{}});
  std::vector<TokenLogprobs::Alternative> best(2);
  find_best(logits, best);
  const std::vector<Token> banned = {4098, best[0].token};
  const std::vector<LogitAdjustment> penalty = {{.token = best[0].token, .repetition = 2}};
  const std::vector<LogitAdjustment> bias = {{.token = 5, .bias = 50}, {.token = 4097, .bias = 90}};
  const std::vector<Token> drafts = {4097, best[0].token, 4097};
  const std::vector<LogitAdjustment> tie = {{.token = 9, .bias = 1e30F}, {.token = 4096, .bias = 1e30F}};
  expect_the_hosts_tokens({{.adjustments = penalty},
                           {.adjustments = bias},
                           {.adjustments = bias, .penalties = {.frequency = 30}, .drafts = drafts},
                           {.penalties = {.presence = 9}, .drafts = drafts},
                           {.adjustments = tie},
                           {.temperature = 1, .top_k = 1, .adjustments = tie},
                           {.restriction = {.forced = 77}},
                           {.restriction = {.banned = banned}},
                           {.restriction = {.banned = banned, .substitute = 3}},
                           {.adjustments = penalty, .restriction = {.banned = banned, .substitute = 3}}});
}

TEST_F(CudaSampling, ScoresTheSampledTokenOrAGivenOne) {
  std::array<TokenLogprobs, 2> scores = {{{}, {.token = 4098}}};
  scores[0].top.resize(20);
  batch.outputs = {{.token = &scores[0].token, .rule = {.temperature = 2}, .logits = logits, .logprobs = &scores[0]},
                   {.logprobs = &scores[1]}};
  step(hidden);
  for (const TokenLogprobs& actual : scores) {
    TokenLogprobs expected = actual;
    score_token(logits, expected);
    EXPECT_NEAR(actual.logprob, expected.logprob, 1e-5);
    for (size_t i = 0; i < actual.top.size(); ++i) {
      EXPECT_EQ(actual.top[i].token, expected.top[i].token);
      EXPECT_NEAR(actual.top[i].logprob, expected.top[i].logprob, 1e-5);
    }
  }
}

// Every alternative but the first then has to come from a run whose best token is already listed.
TEST_F(CudaSampling, ListsAlternativesThatLieSideBySide) {
  head.weight = tensors.matrix({Format::kF16, 18, kWidth});
  logits.resize(18);
  TokenLogprobs actual = {.token = 17};
  actual.top.resize(20);
  batch.outputs = {{.logits = logits, .logprobs = &actual}};
  step(hidden);
  std::vector<TokenLogprobs::Alternative> best(logits.size());
  find_best(logits, best);
  for (size_t i = 0; i < best.size(); ++i) EXPECT_EQ(actual.top[i].token, best[i].token);
  EXPECT_EQ(actual.top[18].logprob, -INFINITY);
}

TEST_F(CudaSampling, LogitsThatAreNotNumbersFailAReplyButNotADraft) {
  const std::vector<float> damaged(kWidth, NAN);
  Token token = -5;
  batch.outputs = {{.token = &token, .rule = {.temperature = 1}}};
  EXPECT_TRUE(fails_with(ErrorKind::kBadModel, "not a number", [&] { step(damaged); }));
  batch.outputs[0].scoring = Scoring::kDraft;
  step(damaged);
  EXPECT_EQ(token, 0);
}

}  // namespace
}  // namespace qwick::test
