#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "ops/sampling/logprobs.h"
#include "qwick/model.h"

namespace qwick::test {

// Where two experts nearly tie, rounding the router's input can tip its choice. With BF16 a mixture is therefore held
// to the 90th percentile, as its logits are. CUDA's f16 tips far fewer tokens, and other back ends multiply in f32.
inline int most_tipped_tokens(const ModelInfo& info, int tokens) {
  if (!info.architecture.ends_with("moe")) return 0;
  return info.rounds_coarsely ? (tokens + 8) / 10 : info.backend == "cuda" ? (tokens + 49) / 50 : 0;
}

// A CPU must give the very same tokens and log-probabilities alone and without a cache. On a GPU, rounding depends on
// how the prompt was cut, and may tip a draw. So there the reply's own tokens are scored again, and must come out
// close.
inline void expect_as_if_cold(Model& cold, const std::vector<Message>& messages, GenerateOptions options,
                              const Reply& reply) {
  options.use_cache = false;
  int count = static_cast<int>(reply.token_ids.size());
  if (!cold.info().is_on_gpu) {
    options.max_tokens = count;
    EXPECT_EQ(reply.logprobs, cold.chat(messages, options).logprobs);
    return;
  }
  constexpr float kHalvesError = 16 * 0x1p-11F;  // as in the tests of the logits
  std::vector<Token> tokens = reply.prompt_token_ids;
  tokens.insert(tokens.end(), reply.token_ids.begin(), reply.token_ids.end() - 1);
  // Tokens alone cannot stand for a picture, so only the first that follows one is scored.
  const bool has_pictures = std::ranges::any_of(messages, [](const Message& each) { return !each.pictures.empty(); });
  if (has_pictures) count = 1;
  const std::vector<float> logits =
      (has_pictures ? cold.chat_logits(messages, 1, options) : cold.logits(tokens, count, /*use_cache=*/false)).values;
  const size_t vocabulary = cold.info().vocabulary_size;
  int excused = most_tipped_tokens(cold.info(), count);
  for (int i = 0; i < count; ++i) {
    TokenLogprobs expected = {.token = reply.token_ids[i]};
    const std::span row = std::span(logits).subspan(i * vocabulary, vocabulary);
    score_token(row, expected);
    const auto [lowest, highest] = std::ranges::minmax(row);
    const float tolerance = (cold.info().rounds_coarsely ? 8 : 1) * kHalvesError * (highest - lowest);
    if (std::abs(reply.logprobs.at(i).logprob - expected.logprob) > tolerance && excused-- > 0) continue;
    ASSERT_NEAR(reply.logprobs.at(i).logprob, expected.logprob, tolerance) << "token " << i;
    if (options.temperature == 0.0F) {
      ASSERT_NEAR(row[reply.token_ids[i]], highest, tolerance) << "token " << i;
    }
  }
}

}  // namespace qwick::test
