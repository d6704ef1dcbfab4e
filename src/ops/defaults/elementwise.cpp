#include <numeric>

#include "ops/defaults/plain_math.h"
#include "ops/primitives.h"

namespace qwick {

void Primitives::rms_norm(Rows in, const Norm& norm, Rows out, int count) {
  plain::Floats values = copy_to_host(in, count);
  for (int row = 0; row < count; ++row) {
    plain::rms_norm(plain::row_of(values, width(in), row), vector(norm.weight), norm.epsilon);
  }
  upload(values, out);
}

void Primitives::layer_norm(Rows in, const LayerNorm& norm, Rows out, int count) {
  plain::Floats values = copy_to_host(in, count);
  for (size_t first = 0; first < values.size(); first += norm.width) {
    float* run = &values[first];
    const double mean = std::accumulate(run, run + norm.width, 0.0) / norm.width;
    for (int i = 0; i < norm.width; ++i) run[i] -= mean;
    const double factor = 1 / std::sqrt(plain::dot(run, run, norm.width) / norm.width + norm.epsilon);
    for (int i = 0; i < norm.width; ++i) run[i] = run[i] * factor * vector(norm.weight)[i] + vector(norm.bias)[i];
  }
  upload(values, out);
}

void Primitives::add_bias(Rows x, Vector bias, int count) {
  plain::Floats values = copy_to_host(x, count);
  for (size_t i = 0; i < values.size(); ++i) values[i] += vector(bias)[i % width(x)];
  upload(values, x);
}

void Primitives::accumulate(Rows x, Rows other, int count) {
  plain::Floats values = copy_to_host(x, count);
  plain::add_scaled(copy_to_host(other, count).data(), 1, values.size(), values.data());
  upload(values, x);
}

void Primitives::apply_gate(Rows x, Rows gate, int count) {
  plain::Floats values = copy_to_host(x, count);
  const plain::Floats gates = copy_to_host(gate, count);
  for (size_t i = 0; i < values.size(); ++i) values[i] *= plain::silu(gates[i]);
  upload(values, x);
}

void Primitives::apply_gelu(Rows x, Gelu form, int count) {
  plain::Floats values = copy_to_host(x, count);
  for (float& value : values) value = form == Gelu::kTanh ? plain::tanh_gelu(value) : plain::exact_gelu(value);
  upload(values, x);
}

void Primitives::concatenate(Rows left, Rows right, Rows out, int count) {
  plain::Floats lefts = copy_to_host(left, count), rights = copy_to_host(right, count), joined;
  for (int row = 0; row < count; ++row) {
    std::ranges::copy(plain::row_of(lefts, width(left), row), std::back_inserter(joined));
    std::ranges::copy(plain::row_of(rights, width(right), row), std::back_inserter(joined));
  }
  upload(joined, out);
}

}  // namespace qwick
