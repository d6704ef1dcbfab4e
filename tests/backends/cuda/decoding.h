#pragma once

#include <numeric>

#include "backends/cuda/open.h"
#include "models/tiny_model.h"

namespace qwick::test {

// Decodes as a server does: only tokens and their log-probabilities come back, so nothing interrupts a step.
inline std::vector<TokenLogprobs> decode_steps(const ModelFile& file, Backend& backend, int prompt, int steps) {
  const Decoder decoder(file, backend, prompt);
  std::vector<PageId> pages(pages_for(prompt + steps));
  std::iota(pages.rbegin(), pages.rend(), 0);
  backend.allocate_cache(static_cast<int>(pages.size()), 1);
  std::vector<Token> text(prompt);
  std::iota(text.begin(), text.end(), 1);
  std::vector<TokenLogprobs> results(steps + 1);
  int past = 0;
  for (TokenLogprobs& result : results) {
    result.top.resize(3);
    Batch batch;
    batch.continue_text(text, std::exchange(past, static_cast<int>(text.size())), pages, 0);
    batch.outputs.push_back({.row = batch.rows() - 1,
                             .token = &result.token,
                             .rule = {.temperature = 1, .seed = 1, .position = past},
                             .logprobs = &result});
    decoder.forward(batch);
    text.push_back(result.token);
  }
  return results;
}

}  // namespace qwick::test
