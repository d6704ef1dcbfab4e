#include "backends/cuda/kernels/vision.h"

#include "backends/cuda/cuda_backend.h"

namespace qwick::cuda {

FloatInput CudaBackend::add_layer_norm(Rows x, const LayerNorm& norm) {
  const int runs = rows() * width(x) / norm.width;
  auto* normed = floats_.get<float>(static_cast<size_t>(runs) * norm.width);
  queue_.add(
      layer_norm_kernel(), {{runs}, kWarpThreads},
      LayerNormArguments{tensors_[x], tensors_[norm.weight], tensors_[norm.bias], normed, norm.width, norm.epsilon});
  return {.rows = normed, .width = width(x)};
}

void CudaBackend::add_affine(const FloatInput& input, int tokens, const Affine& affine, float* out, Epilogue epilogue) {
  const DeviceMatrix& weight = tensors_[affine.weight];
  const ProductPart part = {.weight = weight, .bias = tensors_[affine.bias], .out = out, .out_stride = weight.rows};
  multiplier_.run({{input, tokens}, {&part, 1}, epilogue});
}

FloatInput CudaBackend::add_up_to_gelu(Rows x, const GeluMlp& mlp, int tokens, bool is_exact) {
  queue_.enter(Operation::kMlp);
  const DeviceMatrix& fc1 = tensors_[mlp.fc1.weight];
  auto* hidden = more_floats_.get<float>(static_cast<size_t>(tokens) * fc1.rows);
  add_affine({.rows = add_layer_norm(x, mlp.norm).rows, .width = fc1.columns}, tokens, mlp.fc1, hidden,
             Epilogue::kStore);
  queue_.add(gelu_kernel(), {{tokens}, kGeluThreads}, GeluArguments{hidden, fc1.rows, is_exact});
  return {.rows = hidden, .width = fc1.rows};
}

void CudaBackend::layer_norm_linear(Rows x, const LayerNorm& norm, std::span<const Projection> projections) {
  queue_.enter(Operation::kMixerInput);
  project(add_layer_norm(x, norm), projections);
}

void CudaBackend::affine_residual(Rows in, const Affine& affine, Rows x) {
  queue_.enter(Operation::kMixerOutput);
  add_affine(plain_input(in), rows(), affine, tensors_[x], Epilogue::kAdd);
}

void CudaBackend::gelu_mlp(Rows x, const GeluMlp& mlp) {
  add_affine(add_up_to_gelu(x, mlp, rows(), /*is_exact=*/false), rows(), mlp.fc2, tensors_[x], Epilogue::kAdd);
}

void CudaBackend::merge_patches(Rows x, const GeluMlp& mlp, Rows out) {
  const int tokens = rows() / kMergedRows;
  add_affine(add_up_to_gelu(x, mlp, tokens, /*is_exact=*/true), tokens, mlp.fc2, tensors_[out], Epilogue::kStore);
}

}  // namespace qwick::cuda
