#include <algorithm>
#include <utility>

#include "backends/khronos/khronos_backend.h"
#include "ops/step_ends.h"

namespace qwick::khronos {

void KhronosBackend::head(Rows x, const std::optional<Norm>& norm, const OutputHead& head) {
  std::span<const Batch::Output> rest = batch_->outputs;
  if (rest.empty()) return;
  const size_t width = this->width(x), vocabulary = matrix(head.weight).rows;
  // The logits of many outputs, as when a text is scored, are too large to read back at once, so they come in portions.
  const size_t most = std::clamp<size_t>(range_limit(*device_) / (sizeof(float) * vocabulary), 1, kMostNarrowRows);
  const size_t together = std::min(rest.size(), most);
  const Range hidden = recorder_.take(sizeof(float) * together * width);
  const Range logits = recorder_.take(sizeof(float) * together * vocabulary);
  while (true) {
    pending_ = {rest.first(std::min(together, rest.size())), width, vocabulary};
    const auto count = static_cast<int>(pending_.outputs.size());
    indices_.clear();
    for (const Batch::Output& output : pending_.outputs) indices_.push_back(output.row);
    add_norm({tensors_[x], recorder_.stage(indices_), count, static_cast<int>(width), hidden}, norm);
    scratch_.rewind();
    add_product(head.weight, hidden, {logits}, count);

    hidden_.resize(count * width);
    logits_.resize(count * vocabulary);
    if (std::ranges::any_of(pending_.outputs, [](const Batch::Output& output) { return !output.hidden.empty(); })) {
      recorder_.read(hidden.part(0, sizeof(float) * hidden_.size()), hidden_.data());
    }
    recorder_.read(logits.part(0, sizeof(float) * logits_.size()), logits_.data());
    rest = rest.subspan(count);
    if (rest.empty()) return;
    submit_and_deliver();
  }
}

void KhronosBackend::submit_and_deliver() {
  recorder_.submit();
  const auto [outputs, width, vocabulary] = std::exchange(pending_, {});
  for (size_t i = 0; i < outputs.size(); ++i) {
    deliver(*batch_, outputs[i], std::span(hidden_).subspan(i * width, width),
            std::span(logits_).subspan(i * vocabulary, vocabulary), sampler_);
  }
}

}  // namespace qwick::khronos
