#include <algorithm>

#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/kernels/rows.h"
#include "base/error.h"

namespace qwick::cuda {

void CudaBackend::head(Rows x, const std::optional<Norm>& norm, const OutputHead& head) {
  constexpr int kTogether = narrow_tokens(Narrow::kLarge);
  const DeviceMatrix& weight = tensors_[head.weight];
  const auto all = static_cast<int>(batch_->outputs.size());
  results_.get<OutputResult>(std::max(all, 2 * max_rows_));
  has_results_ = true;
  for (int first = 0; first < all; first += kTogether) {
    const int count = std::min(kTogether, all - first);
    auto* logits = floats_.get<float>(static_cast<size_t>(count) * weight.rows);
    const Input input = {normed_input(x, norm), count, step_.output_rows.on_device + first};
    queue_.enter(Operation::kHead);
    const ProductPart part = {.weight = weight, .out = logits, .out_stride = weight.rows};
    multiplier_.run({input, {&part, 1}});
    add_sampling(first, count, logits, weight.rows);
    deliver_rows(std::span(batch_->outputs).subspan(first, count), input, logits, weight.rows);
  }
}

// Fills the logits and the hidden states of the outputs that want them.
void CudaBackend::deliver_rows(std::span<const Batch::Output> outputs, const Input& input, const float* logits,
                               int vocabulary) {
  const auto download_wanted = [&](std::span<float> Batch::Output::* which, const float* rows, size_t width) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::span<float> to = outputs[i].*which;
      QWICK_ASSERT(to.empty() || to.size() == width);
      if (!to.empty()) queue_.download(to.data(), rows + i * width, to.size_bytes());
    }
  };
  download_wanted(&Batch::Output::logits, logits, vocabulary);
  if (std::ranges::all_of(outputs, [](const Batch::Output& output) { return output.hidden.empty(); })) return;
  const int width = input.floats.width;
  auto* hidden = more_floats_.get<float>(outputs.size() * width);
  queue_.add(pick_kernel(), {{input.tokens}, kRowThreads, norm_shared_bytes(width)},
             PickArguments{input.floats, input.rows, hidden});
  download_wanted(&Batch::Output::hidden, hidden, width);
}

void CudaBackend::add_sampling(int first, int count, const float* logits, int vocabulary) {
  const std::span outputs = std::span(batch_->outputs).subspan(first, count);
  const int segments = divide_up(vocabulary, kSegmentTokens);
  const size_t tokens = static_cast<size_t>(count) * segments * kSegmentTokens;
  auto* ranks = more_floats_.get<std::uint32_t>(2 * tokens);
  const SamplingArguments arguments = {.outputs = step_.outputs.on_device + first,
                                       .pool = step_.pool.on_device,
                                       .logits = logits,
                                       .ranks = ranks,
                                       .peaks = bookkeeping_.get<TokenKey>(tokens / kRunTokens),
                                       .candidates = reinterpret_cast<int*>(ranks + tokens),
                                       .kept_tokens = kept_tokens_.as<int>(),
                                       .results = results_.as<OutputResult>(),
                                       .vocabulary = vocabulary,
                                       .segments = segments};
  const Queue::Shape each_output = {{count}, kSamplingThreads, kSamplingSharedBytes};
  const Queue::Shape each_segment = {{count, segments}, kSamplingThreads, kSamplingSharedBytes};
  queue_.enter(Operation::kSampling);
  if (std::ranges::any_of(outputs, &Batch::Output::token)) {
    queue_.add(adjust_kernel(), each_segment, arguments);
    queue_.add(draw_kernel(), each_output, arguments);
  }
  if (std::ranges::any_of(outputs, &Batch::Output::logprobs)) {
    queue_.add(sum_runs_kernel(), each_segment, arguments);
    queue_.add(logprobs_kernel(), each_output, arguments);
  }
}

void CudaBackend::deliver_placeholders() {
  for (size_t i = 0; i < batch_->outputs.size(); ++i)
    *batch_->outputs[i].token = placeholder_for(step_.outputs.items[i].kept_at);
}

void CudaBackend::deliver_results(const Batch& batch) {
  for (int index = 0; index < std::ssize(batch.outputs); ++index) {
    const Batch::Output& output = batch.outputs[index];
    const OutputResult* result = results_.as<OutputResult>() + place_of_result(batch, index);
    if (output.token != nullptr) {
      // An overflow in the draft head is no error: it only gives a wrong draft, which verification rejects.
      if (result->token == kNone && output.scoring != Scoring::kDraft) fail_for_logits_that_are_not_numbers();
      *output.token = std::max(result->token, 0);
    }
    if (output.is_draft_right != nullptr) *output.is_draft_right = result->is_draft_right != 0;
    if (TokenLogprobs* scores = output.logprobs) {
      scores->logprob = result->logprob;
      for (size_t i = 0; i < scores->top.size(); ++i) scores->top[i] = {result->top_tokens[i], result->top_logprobs[i]};
    }
  }
}

}  // namespace qwick::cuda
