#include "qwick/evaluation.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/private_store.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

std::vector<double> probabilities_after(Model& model, std::span<const Token> tokens) {
  std::vector<double> values;
  for (const float logit : model.logits(tokens, 1, /*use_cache=*/false).values) values.push_back(std::exp(logit));
  const double total = std::reduce(values.begin(), values.end());
  for (double& value : values) value /= total;
  return values;
}

TEST(Evaluation, MatchesTheDefinitions) {
  Model model = load_tiny("qwen3_5"), reference = load_tiny("qwen3_5", {.quantization = Quantization::kAsStored});
  const std::string text = "The keeper climbed the stairs, lit the lamp, and wrote the weather in a book.";
  const std::vector<Token> tokens = model.tokenize(text);
  constexpr size_t kWindow = 12;
  double surprise = 0, divergence = 0, agreements = 0;
  int count = 0;
  for (size_t start = 0; start + kWindow <= tokens.size(); start += kWindow) {
    for (size_t seen = kWindow / 2 + 1; seen < kWindow; ++seen, ++count) {
      const auto context = std::span(tokens).subspan(start, seen);
      const std::vector<double> q = probabilities_after(model, context), p = probabilities_after(reference, context);
      surprise -= std::log(q[tokens[start + seen]]);
      for (size_t i = 0; i < p.size(); ++i) divergence += p[i] * std::log(p[i] / q[i]);
      agreements += std::ranges::max_element(p) - p.begin() == std::ranges::max_element(q) - q.begin() ? 1 : 0;
    }
  }

  const Evaluation result = evaluate(model, text, {.reference = &reference, .window = kWindow});
  ASSERT_GE(result.windows, 3);
  EXPECT_EQ(result.scored_tokens, count);
  EXPECT_NEAR(std::log(result.perplexity), surprise / count, 1e-5);
  EXPECT_NEAR(result.kl.value(), divergence / count, 1e-5);
  EXPECT_EQ(result.top1, agreements / count);
}

TEST(Evaluation, AShortTextIsOneWindow) {
  Model model = load_tiny("qwen3");
  EXPECT_EQ(evaluate(model, "0123456789").scored_tokens, 4);
}

TEST(Evaluation, RefusesAReferenceWithAnotherTokenizer) {
  Model model = load_tiny("qwen3"), reference = load_tiny("llama");
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "different vocabularies",
                         [&] { evaluate(model, "cafe\u0301 au lait", {.reference = &reference}); }));
}

TEST(Logits, AreTheSameFromAnyStepAndFromTheCache) {
  for (const char* name : {"qwen3", "qwen3_5"}) {
    Model model = load_tiny(name);
    std::vector<Token> tokens(280);
    std::iota(tokens.begin(), tokens.end(), 0);
    const std::vector<float> all = model.logits(tokens, 280, /*use_cache=*/false).values;
    model.logits(std::span(tokens).first(250));
    const Logits last = model.logits(tokens, 30);
    EXPECT_EQ(last.cached_tokens, 250);
    EXPECT_TRUE(std::ranges::equal(last.values, std::span(all).last(size_t{30} * model.info().vocabulary_size)));
    EXPECT_TRUE(model.logits(tokens, 280).values == all);
  }
}

TEST(Logits, RefuseWhatTheyCannotGive) {
  Model model = load_tiny("qwen3", {.context = 4});
  const auto fails = [&](ErrorKind kind, std::string_view words, const std::vector<Token>& tokens, int count) {
    return fails_with(kind, words, [&] { model.logits(tokens, count); });
  };
  EXPECT_TRUE(fails(ErrorKind::kInvalidArgument, "3 of 2", {1, 2}, 3));
  EXPECT_TRUE(fails(ErrorKind::kInvalidArgument, "1 of 0", {}, 1));
  EXPECT_TRUE(fails(ErrorKind::kInvalidArgument, "token id -1", {-1}, 1));
  EXPECT_TRUE(fails(ErrorKind::kContextOverflow, "context of 4", {1, 2, 3, 4, 5}, 1));
}

}  // namespace
}  // namespace qwick::test
