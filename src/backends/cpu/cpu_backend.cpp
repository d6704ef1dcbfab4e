#include "backends/cpu/cpu_backend.h"

namespace qwick::cpu {

CpuBackend::CpuBackend(const Kernels& kernels, int threads, const ThreadPlacement& placement, KvType kv_type)
    : CpuBackend(std::make_shared<Workers>(kernels, threads, placement), placement, kv_type) {}

CpuBackend::CpuBackend(std::shared_ptr<Workers> workers, ThreadPlacement placement, KvType kv_type)
    : HostBackend(sizeof(std::uint16_t) * (kv_type == KvType::kQ8 ? kSquareElements<true> : kSquareElements<false>) /
                  kLineFloats),
      caches_bytes_(kv_type == KvType::kQ8),
      placement_(std::move(placement)),
      shared_workers_(std::move(workers)),
      multiplier_(workers_, profiler_),
      two_stage_head_(workers_, profiler_) {}

Capabilities CpuBackend::capabilities() const {
  return {.kernels = kernels().name, .coarse_head = Capabilities::CoarseHead::kFaster, .has_8_bit_cache = true};
}

std::unique_ptr<Backend> CpuBackend::make_sibling() {
  return std::make_unique<CpuBackend>(shared_workers_, placement_, KvType::kF16);
}

void CpuBackend::begin_step() {
  constexpr int kMostDecodingRows = 8;  // up to here a step waits for memory more than for arithmetic
  profiler_.enter(Operation::kEmbed);
  HostBackend::begin_step();
  workers_.set_decoding(rows() <= kMostDecodingRows);
}

void CpuBackend::multiply(Rows in, Matrix weight, Rows out, int count) {
  multiplier_.run({.weight = &matrix(weight), .input = row(in, 0), .tokens = count, .output = row(out, 0)});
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
  project(norm_rows(x, norm), projections);
}

void CpuBackend::project(const float* input, std::span<const Projection> projections) {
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

void CpuBackend::mtp_input(const MtpInputOp& op) {
  profiler_.enter(Operation::kMixerInput);
  const int size = width(op.hidden);
  auto* input = normed_.get<float>(size_t{2} * batch().rows() * size);
  workers_.for_each_small(batch().rows(), [&](int index) {
    float* embedding = input + size_t{2} * index * size;
    float* hidden = embedding + size;
    resolve(op.embedding_norm).apply(kernels(), row(op.embedding, index), size, embedding);
    resolve(op.final_norm).apply(kernels(), row(op.hidden, index), size, hidden);
    resolve(op.hidden_norm).apply(kernels(), hidden, size, hidden);
  });
  multiplier_.run({.weight = &matrix(op.weight), .input = input, .tokens = batch().rows(), .output = row(op.out, 0)});
}

}  // namespace qwick::cpu
