#include "ops/step_ends.h"

#include <algorithm>

#include "base/error.h"
#include "ops/sampling/logprobs.h"

namespace qwick {

void look_up_embeddings(const Batch& batch, const PackedMatrix& table, std::span<float> rows) {
  const size_t width = table.columns;
  QWICK_ASSERT(rows.size() == width * batch.rows());
  for (int row = 0; row < batch.rows(); ++row) decode_row(table, batch.tokens[row], rows.subspan(row * width, width));
  for (const Batch::Injection& injection : batch.injections) {
    QWICK_ASSERT(injection.embedding.size() == width);
    std::ranges::copy(injection.embedding, &rows[injection.row * width]);
  }
}

void deliver(const Batch& batch, const Batch::Output& output, std::span<const float> hidden, std::span<float> logits,
             Sampler& sampler) {
  const auto copy_if_wanted = [](std::span<const float> from, std::span<float> to) {
    QWICK_ASSERT(to.empty() || to.size() == from.size());
    std::copy_n(from.begin(), to.size(), to.begin());
  };
  copy_if_wanted(hidden, output.hidden);
  copy_if_wanted(logits, output.logits);
  try {
    if (output.token != nullptr) *output.token = sampler.sample(logits, output.rule);
  } catch (const Error&) {
    if (output.scoring != Scoring::kDraft) throw;
    *output.token = 0;  // An overflow in the MTP head only costs a wrong draft.
  }
  if (output.is_draft_right != nullptr) *output.is_draft_right = *output.token == batch.tokens[output.row + 1];
  if (output.logprobs != nullptr) score_token(logits, *output.logprobs);
}

}  // namespace qwick
