#include "api/head_trial.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/logprobs.h"
#include "ops/shortlist.h"

namespace qwick {
namespace {

constexpr size_t kStepRows = 16;  // a request waits for the step in progress
constexpr double kLeastTopTokens = 0.999, kLeastTopMass = 0.995;

}  // namespace

bool HeadTrial::passes(const HeadRecall& recall) {
  return recall.positions > 0 && recall.top_tokens >= kLeastTopTokens * recall.positions &&
         recall.top_mass >= kLeastTopMass;
}

std::uint64_t HeadTrial::working_bytes(int vocabulary_size) { return 2 * kStepRows * sizeof(float) * vocabulary_size; }

HeadRecall HeadTrial::recall() const {
  return {tally_.positions, tally_.top_tokens, static_cast<float>(tally_.top_mass / std::max(tally_.positions, 1U))};
}

// A token that was scored again has the very logit of the full head.
void HeadTrial::Tally::add(std::span<const float> full, std::span<const float> two_stage) {
  std::array<TokenLogprobs::Alternative, kTwoStageTopK> best;
  find_best(full, best);
  double all = 0, found = 0;
  for (const auto& [token, logit] : best) {
    const double mass = std::exp(logit - best[0].logprob);
    all += mass;
    if (two_stage[token] == logit) found += mass;
  }
  ++positions;
  top_mass += found / all;
  if (std::ranges::max_element(two_stage) - two_stage.begin() == best[0].token) ++top_tokens;
}

bool HeadTrial::run(const Decoder& decoder, PrefixCache& cache, const Tokenizer& tokenizer,
                    const std::function<bool()>& interrupted) {
  const ScratchLease lease(cache, kPassageTokens);
  for (; !passages_.empty(); passages_ = passages_.subspan(1)) {
    std::vector<Token> tokens = tokenizer.encode(passages_.front());
    tokens.resize(std::min<size_t>(tokens.size(), kPassageTokens));
    if (!read_passage(tokens, decoder, lease, interrupted)) return false;
  }
  return true;
}

// A passage that is broken off does not count, and is read again.
bool HeadTrial::read_passage(std::span<const Token> tokens, const Decoder& decoder, const Lease& lease,
                             const std::function<bool()>& interrupted) {
  const Mapping memory = Mapping::zeroed(working_bytes(static_cast<int>(vocabulary_size_)));
  const auto logits = [&](size_t index) {
    return std::span(memory.as<float>() + index * vocabulary_size_, vocabulary_size_);
  };
  Tally tally = tally_;
  for (size_t done = 0; done < tokens.size(); done += kStepRows) {
    if (interrupted()) return false;
    Batch batch;
    batch.add_text(tokens.subspan(done, std::min(kStepRows, tokens.size() - done)), static_cast<int>(done), lease.pages,
                   lease.slot);
    for (int row = 0; row < batch.rows(); ++row) {
      batch.outputs.push_back({.row = row, .logits = logits(row)});
      batch.outputs.push_back({.row = row, .logits = logits(kStepRows + row), .scoring = Scoring::kTwoStage});
    }
    decoder.forward(batch);
    for (int row = 0; row < batch.rows(); ++row) tally.add(logits(row), logits(kStepRows + row));
  }
  tally_ = tally;
  return true;
}

}  // namespace qwick
