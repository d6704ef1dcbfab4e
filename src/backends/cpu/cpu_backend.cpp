#include "backends/cpu/cpu_backend.h"

#include <algorithm>

namespace qwick::cpu {

CpuBackend::CpuBackend(const Kernels& kernels, int threads, const Placement& placement)
    : HostBackend(sizeof(std::uint16_t)),
      placement_(placement),
      workers_(kernels, threads, placement),
      multiplier_(workers_, profiler_) {}

void CpuBackend::begin(const Batch& batch) {
  constexpr int kMostDecodingRows = 8;  // up to here a step waits for memory more than for arithmetic
  profiler_.enter(Operation::kEmbed);
  HostBackend::begin(batch);
  workers_.set_decoding(batch.rows() <= kMostDecodingRows);
}

void CpuBackend::finish() {
  HostBackend::finish();
  profiler_.end_step();
}

const float* CpuBackend::norm_rows(Rows x, const Norm& norm) {
  const int size = width(x);
  auto* normed = normed_.get<float>(static_cast<size_t>(batch().rows()) * size);
  workers_.for_each_small(batch().rows(), [&](int index) {
    resolve(norm).apply(kernels(), row(x, index), size, normed + static_cast<size_t>(index) * size);
  });
  return normed;
}

void CpuBackend::norm_linear(Rows x, const Norm& norm, std::span<const Projection> projections) {
  profiler_.enter(Operation::kMixerInput);
  const float* input = norm_rows(x, norm);
  products_.clear();
  for (const Projection& projection : projections) {
    products_.push_back({.weight = &matrix(projection.weight),
                         .bias = projection.bias ? vector(*projection.bias) : nullptr,
                         .input = input,
                         .tokens = batch().rows(),
                         .output = row(projection.out, 0)});
  }
  multiplier_.run(products_);
}

void CpuBackend::linear_residual(Rows in, Matrix weight, Rows x) {
  profiler_.enter(Operation::kMixerOutput);
  multiplier_.run({.weight = &matrix(weight),
                   .input = row(in, 0),
                   .tokens = batch().rows(),
                   .output = row(x, 0),
                   .add_to_output = true});
}

void CpuBackend::mlp(Rows x, const Norm& norm, const Mlp& mlp) {
  profiler_.enter(Operation::kMlp);
  const int rows = batch().rows();
  auto* hidden = hidden_.get<float>(static_cast<size_t>(rows) * matrix(mlp.up).rows);
  multiplier_.run({.weight = &matrix(mlp.up),
                   .gate = &matrix(mlp.gate),
                   .input = norm_rows(x, norm),
                   .tokens = rows,
                   .output = hidden});
  multiplier_.run(
      {.weight = &matrix(mlp.down), .input = hidden, .tokens = rows, .output = row(x, 0), .add_to_output = true});
}

void CpuBackend::head(Rows x, const Norm& norm, Matrix weight) {
  constexpr size_t kOutputsAtOnce = 24;  // a row of logits is up to a megabyte
  const size_t size = width(x), vocabulary = matrix(weight).rows;
  for (std::span<const Batch::Output> outputs = batch().outputs; !outputs.empty();) {
    profiler_.enter(Operation::kHead);
    const size_t count = std::min(outputs.size(), kOutputsAtOnce);
    auto* hidden = normed_.get<float>(count * size);
    auto* logits = results_.get<float>(count * vocabulary);
    workers_.for_each_small(static_cast<int>(count), [&](int i) {
      resolve(norm).apply(kernels(), row(x, outputs[i].row), width(x), hidden + i * size);
    });
    multiplier_.run({.weight = &matrix(weight), .input = hidden, .tokens = static_cast<int>(count), .output = logits});
    profiler_.enter(Operation::kSampling);
    for (size_t i = 0; i < count; ++i) {
      deliver(outputs[i], {hidden + i * size, size}, {logits + i * vocabulary, vocabulary});
    }
    outputs = outputs.subspan(count);
  }
}

}  // namespace qwick::cpu
