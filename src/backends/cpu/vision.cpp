#include <cmath>
#include <numbers>

#include "backends/cpu/cpu_backend.h"

namespace qwick::cpu {

const float* CpuBackend::norm_rows(Rows x, const LayerNorm& norm) {
  const size_t size = static_cast<size_t>(batch().rows()) * width(x);
  auto* normed = normed_.get<float>(size);
  workers_.for_each_small(static_cast<int>(size / norm.width), [&](int run) {
    const size_t first = static_cast<size_t>(run) * norm.width;
    kernels().layer_norm(row(x, 0) + first, vector(norm.weight), vector(norm.bias), norm.epsilon, norm.width,
                         normed + first);
  });
  return normed;
}

Product CpuBackend::product_of(const Affine& affine, const float* input, int tokens, float* output) const {
  return {.weight = &matrix(affine.weight),
          .bias = vector(affine.bias),
          .input = input,
          .tokens = tokens,
          .output = output};
}

void CpuBackend::layer_norm_linear(Rows x, const LayerNorm& norm, std::span<const Projection> projections) {
  profiler_.enter(Operation::kMixerInput);
  project(norm_rows(x, norm), projections);
}

void CpuBackend::affine_residual(Rows in, const Affine& affine, Rows x) {
  profiler_.enter(Operation::kMixerOutput);
  Product product = product_of(affine, row(in, 0), batch().rows(), row(x, 0));
  product.add_to_output = true;
  multiplier_.run(product);
}

void CpuBackend::gelu_mlp(Rows x, const GeluMlp& mlp) {
  profiler_.enter(Operation::kMlp);
  const int rows = batch().rows();
  auto* hidden = hidden_.get<float>(static_cast<size_t>(rows) * matrix(mlp.fc1.weight).rows);
  Product up = product_of(mlp.fc1, norm_rows(x, mlp.norm), rows, hidden);
  Product down = product_of(mlp.fc2, hidden, rows, row(x, 0));
  up.applies_gelu = down.add_to_output = true;
  multiplier_.run(up);
  multiplier_.run(down);
}

void CpuBackend::merge_patches(Rows x, const GeluMlp& mlp, Rows out) {
  profiler_.enter(Operation::kMlp);
  const int tokens = batch().rows() / kMergedRows;
  const size_t size = matrix(mlp.fc1.weight).rows;
  auto* hidden = hidden_.get<float>(tokens * size);
  multiplier_.run(product_of(mlp.fc1, norm_rows(x, mlp.norm), tokens, hidden));
  workers_.for_each_small(tokens, [&](int token) {
    for (float& value : std::span(hidden + token * size, size))
      value *= (1 + std::erf(value / std::numbers::sqrt2_v<float>)) / 2;
  });
  multiplier_.run(product_of(mlp.fc2, hidden, tokens, row(out, 0)));
}

}  // namespace qwick::cpu
