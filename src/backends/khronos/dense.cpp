#include "backends/khronos/khronos_backend.h"

// The operations that are only norms and products.
namespace qwick::khronos {

void KhronosBackend::add_norm(const NormRows& rows, const std::optional<Norm>& norm) {
  recorder_.launch({"norm", with_subgroups()}, {rows.count, 1, 1},
                   {rows.x, rows.sources, norm ? tensors_[norm->weight] : Range{}, {}, rows.result},
                   NormArguments{.width = rows.width,
                                 .is_gathered = rows.sources.size > 0,
                                 .only_copies = !norm,
                                 .result_stride = rows.result_stride,
                                 .result_offset = rows.result_offset,
                                 .epsilon = norm ? norm->epsilon : 0});
}

Range KhronosBackend::normed(Rows x, const std::optional<Norm>& norm) {
  scratch_.rewind();
  if (!norm) return tensors_[x];
  const Range result = scratch_rows(width(x));
  add_norm({.x = tensors_[x], .count = rows(), .width = width(x), .result = result}, norm);
  return result;
}

Range KhronosBackend::normed(Rows x, const LayerNorm& norm) {
  scratch_.rewind();
  const Range result = scratch_rows(width(x));
  recorder_.launch(
      {"norm", with_subgroups()}, {rows() * width(x) / norm.width, 1, 1},
      {tensors_[x], {}, tensors_[norm.weight], tensors_[norm.bias], result},
      NormArguments{.width = norm.width, .is_layer_norm = 1, .result_stride = norm.width, .epsilon = norm.epsilon});
  return result;
}

Input KhronosBackend::normed_input(Rows x, const std::optional<Norm>& norm) {
  if (!norm || !multiplier_.fuses(tokens_of(rows()))) return {normed(x, norm)};
  scratch_.rewind();
  return {tensors_[x], tensors_[norm->weight], norm->epsilon};
}

Tokens KhronosBackend::tokens_of(int count) const {
  return {count, rows() <= kMostNarrowRows, choose_tiling(device_->facts(), rows(), count)};
}

void KhronosBackend::add_product(Matrix weight, Range x, Product product, int tokens) {
  product.weight = &tensors_[weight];
  multiplier_.multiply({x}, product, tokens_of(tokens));
}

void KhronosBackend::multiply(Rows in, Matrix weight, Rows out, int count) {
  scratch_.rewind();
  add_product(weight, tensors_[in], {tensors_[out]}, count);
}

void KhronosBackend::project(const Input& input, std::span<const Projection> projections) {
  products_.clear();
  for (const auto& [weight, bias, out] : projections) {
    products_.push_back({.result = tensors_[out], .bias = tensors_[bias], .weight = &tensors_[weight]});
  }
  multiplier_.project(input, products_, tokens_of(rows()));
}

void KhronosBackend::norm_linear(Rows x, const std::optional<Norm>& norm, std::span<const Projection> projections) {
  project(normed_input(x, norm), projections);
}

void KhronosBackend::linear_residual(Rows in, Matrix weight, Rows x) {
  scratch_.rewind();
  add_product(weight, tensors_[in], {tensors_[x], kAdd}, rows());
}

void KhronosBackend::add_mlp(const Input& input, const Mlp& mlp, Range result, int epilogue) {
  multiplier_.mlp(input, {tensors_[mlp.gate], tensors_[mlp.up], tensors_[mlp.down]}, result, epilogue,
                  tokens_of(rows()));
}

void KhronosBackend::mlp(Rows in, const std::optional<Norm>& norm, const Mlp& mlp, Rows x) {
  add_mlp(normed_input(in, norm), mlp, tensors_[x], kAdd);
}

void KhronosBackend::mtp_input(const MtpInputOp& op) {
  if (!op.final_norm) return Backend::mtp_input(op);
  const int width = this->width(op.hidden);
  const Range hidden = normed(op.hidden, op.final_norm), joined = scratch_rows(size_t{2} * width);
  NormRows half = {
      .x = tensors_[op.embedding], .count = rows(), .width = width, .result = joined, .result_stride = 2 * width};
  add_norm(half, op.embedding_norm);
  half.x = hidden;
  half.result_offset = width;
  add_norm(half, op.hidden_norm);
  add_product(op.weight, joined, {tensors_[op.out]}, rows());
}

void KhronosBackend::layer_norm_linear(Rows x, const LayerNorm& norm, std::span<const Projection> projections) {
  project({normed(x, norm)}, projections);
}

void KhronosBackend::affine_residual(Rows in, const Affine& affine, Rows x) {
  scratch_.rewind();
  add_product(affine.weight, tensors_[in], {tensors_[x], kAdd, tensors_[affine.bias]}, rows());
}

void KhronosBackend::add_gelu_mlp(Rows x, const GeluMlp& mlp, int tokens, int gelu, Rows result, int epilogue) {
  const Range input = normed(x, mlp.norm), hidden = scratch_rows(matrix(mlp.fc1.weight).rows);
  add_product(mlp.fc1.weight, input, {hidden, gelu, tensors_[mlp.fc1.bias]}, tokens);
  add_product(mlp.fc2.weight, hidden, {tensors_[result], epilogue, tensors_[mlp.fc2.bias]}, tokens);
}

void KhronosBackend::gelu_mlp(Rows x, const GeluMlp& mlp) { add_gelu_mlp(x, mlp, rows(), kTanhGelu, x, kAdd); }

void KhronosBackend::merge_patches(Rows x, const GeluMlp& mlp, Rows out) {
  add_gelu_mlp(x, mlp, rows() / kMergedRows, kExactGelu, out, kStore);
}

}  // namespace qwick::khronos
