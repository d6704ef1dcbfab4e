#include "ops/reference_backend.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>
#include <numeric>
#include <utility>

#include "ops/host_backend.h"
#include "ops/sampling/shortlist.h"

namespace qwick {
namespace {

using Floats = std::vector<float>;

double dot(const float* a, const float* b, size_t size) {
  double sum = 0;
  for (size_t i = 0; i < size; ++i) sum += static_cast<double>(a[i]) * b[i];
  return sum;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x * sigmoid(x); }
double exact_gelu(double x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)); }
double tanh_gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}
double softplus(double x) { return x > 30 ? x : std::log1p(std::exp(x)); }

void add_scaled(const float* values, double factor, size_t size, float* sum) {
  for (size_t i = 0; i < size; ++i) sum[i] += factor * values[i];
}

void softmax(Floats& values) {
  const double largest = std::ranges::max(values);
  double total = 0;
  for (float& value : values) total += value = std::exp(value - largest);
  for (float& value : values) value /= total;
}

Floats unit_length(const float* values, int size) {
  Floats result(size);
  add_scaled(values, 1 / std::sqrt(dot(values, values, size) + 1e-6), size, result.data());
  return result;
}

class ReferenceBackend final : public HostBackend {
 public:
  ReferenceBackend() : HostBackend(sizeof(float) * kPageTokens) {}

  std::unique_ptr<Backend> make_sibling() override { return make_reference_backend(); }

  void norm_linear(Rows x, const Norm& norm, std::span<const Projection> projections) override {
    project(normed_rows(x, norm), projections);
  }

  void linear_residual(Rows in, Matrix weight, Rows x) override {
    const Floats result = linear(weight, {row(in, 0), row(in, batch().rows())});
    add_scaled(result.data(), 1, result.size(), row(x, 0));
  }

  void mlp(Rows x, const Norm& norm, const Mlp& mlp) override {
    const Floats result = feed_forward(mlp, normed_rows(x, norm));
    add_scaled(result.data(), 1, result.size(), row(x, 0));
  }

  void mixture(Rows x, const Norm& norm, const Mixture& mixture) override {
    for (int index = 0; index < batch().rows(); ++index) {
      const Floats input = normed(row(x, index), width(x), norm);
      const auto add_expert = [&](const Mlp& expert, double weight) {
        add_scaled(feed_forward(expert, input).data(), weight, input.size(), row(x, index));
      };
      Floats weights = linear(mixture.router, input);
      softmax(weights);
      double chosen_total = 0;
      std::vector<std::pair<size_t, float>> chosen;
      for (int rank = 0; rank < mixture.experts_per_token; ++rank) {
        const auto best = std::ranges::max_element(weights);
        chosen.emplace_back(best - weights.begin(), *best);
        chosen_total += std::exchange(*best, -1);
      }
      for (const auto& [expert, weight] : chosen) {
        add_expert(mixture.experts[expert], mixture.renormalize ? weight / chosen_total : weight);
      }
      if (mixture.shared) add_expert(mixture.shared->expert, sigmoid(linear(mixture.shared->gate, input)[0]));
    }
  }

  void append_to_cache(const AttentionOp& op) override {
    const MixerShapes::Attention& shape = shapes().attention;
    for (const Batch::Sequence& sequence : batch().sequences) {
      for (int i = 0; i < sequence.rows; ++i) {
        const int index = sequence.first_row + i;
        for (int head = 0; head < shape.kv_heads; ++head) {
          float* key = cached_key(sequence, sequence.past + i, op.layer, head);
          std::ranges::copy(rotated(row(op.k, index) + head * shape.head_dim, op.k_norm, index), key);
          std::copy_n(row(op.v, index) + head * shape.head_dim, shape.head_dim, value_of(key));
        }
      }
    }
  }

  void attention(const AttentionOp& op) override {
    if (batch().visible_tokens == 0) append_to_cache(op);
    for (const Batch::Sequence& sequence : batch().sequences) {
      for (int i = 0; i < sequence.rows; ++i) {
        for (int head = 0; head < shapes().attention.heads; ++head) attend(op, sequence, i, head);
      }
    }
  }

  void delta_net(const DeltaNetOp& op) override {
    const MixerShapes::DeltaNet& shape = shapes().delta_net;
    keep_drafts(op);
    for (const Batch::Sequence& sequence : batch().sequences) {
      float* memory = state(sequence.slot, op.layer);
      const DeltaInputs accepted = accepted_drafts(op, sequence);
      for (int i = 0; i < accepted.rows; ++i) take_token(op, accepted, i, memory);

      const DeltaInputs step = {row(op.qkv, 0), row(op.a, 0), row(op.b, 0), batch().rows()};
      Floats copy;
      for (int i = 0; i < sequence.rows; ++i) {
        if (i == sequence.rows - sequence.drafts) copy.assign(memory, memory + shape.state_floats());
        const int index = sequence.first_row + i;
        const Floats output = take_token(op, step, index, copy.empty() ? memory : copy.data());
        for (size_t at = 0; at < output.size(); ++at) row(op.out, index)[at] = output[at] * silu(row(op.z, index)[at]);
      }
    }
  }

  void join(const JoinOp& op) override {
    const int size = width(op.hidden);
    for (int index = 0; index < batch().rows(); ++index) {
      Floats input = normed(row(op.embedding, index), size, op.embedding_norm);
      const Floats hidden = normed(row(op.hidden, index), size, op.final_norm);
      std::ranges::copy(normed(hidden.data(), size, op.hidden_norm), std::back_inserter(input));
      std::ranges::copy(linear(op.weight, input), row(op.out, index));
    }
  }

  void head(Rows x, const Norm& norm, const OutputHead& head) override {
    for (const Batch::Output& output : batch().outputs) {
      const Floats hidden = normed(row(x, output.row), width(x), norm);
      Floats logits = linear(head.weight, hidden);
      if (head.coarse && output.scoring != Scoring::kFull)
        logits = in_two_stages(coarse(*head.coarse), hidden, logits, output);
      deliver(output, hidden, logits);
    }
  }

  void layer_norm_linear(Rows x, const LayerNorm& norm, std::span<const Projection> projections) override {
    project(normed_rows(x, norm), projections);
  }

  void affine_residual(Rows in, const Affine& affine, Rows x) override {
    const Floats result = linear(affine, {row(in, 0), row(in, batch().rows())});
    add_scaled(result.data(), 1, result.size(), row(x, 0));
  }

  void gelu_mlp(Rows x, const GeluMlp& mlp) override {
    const Floats result = feed_forward(mlp, tanh_gelu, x);
    add_scaled(result.data(), 1, result.size(), row(x, 0));
  }

  void merge(Rows x, const GeluMlp& mlp, Rows out) override { upload(feed_forward(mlp, exact_gelu, x), out); }

 private:
  static Floats in_two_stages(const CoarseMatrix& copy, const Floats& hidden, const Floats& precise,
                              const Batch::Output& output) {
    Floats scratch(hidden.size()), scores(copy.rows), peaks(tile_count(copy.rows), -HUGE_VALF);
    std::vector<std::int8_t> levels(hidden.size());
    const CoarseFactors factors = prepare_coarse_input(copy, hidden, scratch, levels);
    for (int token = 0; token < copy.rows; ++token) {
      scores[token] = coarse_score(copy, token, coarse_bits(output.scoring), factors, levels);
      peaks[token / kTileRows] = std::max(peaks[token / kTileRows], scores[token]);
    }
    Shortlist shortlist;
    for (const int tile : shortlist.choose(scores, peaks, output)) {
      const int first = tile * kTileRows;
      std::copy_n(&precise[first], std::min(kTileRows, copy.rows - first), &scores[first]);
    }
    return scores;
  }

  Floats normed(const float* values, int size, const Norm& norm) const {
    const double factor = 1 / std::sqrt(dot(values, values, size) / size + norm.epsilon);
    Floats result(size);
    for (int i = 0; i < size; ++i) result[i] = values[i] * factor * vector(norm.weight)[i];
    return result;
  }

  Floats normed_rows(Rows x, const Norm& norm) const {
    Floats result;
    for (int index = 0; index < batch().rows(); ++index) {
      std::ranges::copy(normed(row(x, index), width(x), norm), std::back_inserter(result));
    }
    return result;
  }

  Floats normed_rows(Rows x, const LayerNorm& norm) const {
    Floats result(row(x, 0), row(x, batch().rows()));
    for (size_t first = 0; first < result.size(); first += norm.width) {
      float* run = &result[first];
      const double mean = std::accumulate(run, run + norm.width, 0.0) / norm.width;
      for (int i = 0; i < norm.width; ++i) run[i] -= mean;
      const double factor = 1 / std::sqrt(dot(run, run, norm.width) / norm.width + norm.epsilon);
      for (int i = 0; i < norm.width; ++i) run[i] = run[i] * factor * vector(norm.weight)[i] + vector(norm.bias)[i];
    }
    return result;
  }

  void project(const Floats& input, std::span<const Projection> projections) {
    for (const auto& [weight, bias, out] : projections) {
      upload(bias ? linear(Affine{weight, *bias}, input) : linear(weight, input), out);
    }
  }

  // The input is any number of rows, end to end.
  Floats linear(Matrix handle, const Floats& input) const {
    const PackedMatrix& weight = matrix(handle);
    const size_t tokens = input.size() / weight.columns;
    Floats result(tokens * weight.rows), weights(weight.columns);
    for (int out = 0; out < weight.rows; ++out) {
      decode_row(weight, out, weights);
      for (size_t token = 0; token < tokens; ++token) {
        result[token * weight.rows + out] = dot(weights.data(), &input[token * weight.columns], weight.columns);
      }
    }
    return result;
  }

  Floats linear(const Affine& affine, const Floats& input) const {
    Floats result = linear(affine.weight, input);
    for (size_t i = 0; i < result.size(); ++i) result[i] += vector(affine.bias)[i % matrix(affine.weight).rows];
    return result;
  }

  Floats feed_forward(const GeluMlp& mlp, double (*gelu)(double), Rows x) const {
    Floats hidden = linear(mlp.fc1, normed_rows(x, mlp.norm));
    for (float& value : hidden) value = gelu(value);
    return linear(mlp.fc2, hidden);
  }

  Floats feed_forward(const Mlp& mlp, const Floats& input) const {
    const Floats gate = linear(mlp.gate, input);
    Floats hidden = linear(mlp.up, input);
    for (size_t i = 0; i < hidden.size(); ++i) hidden[i] *= silu(gate[i]);
    return linear(mlp.down, hidden);
  }

  Floats rotated(const float* values, const std::optional<Norm>& norm, int index) const {
    const int size = shapes().attention.head_dim;
    Floats result = norm ? normed(values, size, *norm) : Floats(values, values + size);
    const size_t pairs = shapes().attention.rotary.frequencies.size();
    for (size_t i = 0; i < pairs; ++i) {
      const double cos = rotation(index)[i], sin = rotation(index)[pairs + i];
      const double first = result[i], second = result[pairs + i];
      result[i] = first * cos - second * sin;
      result[pairs + i] = second * cos + first * sin;
    }
    return result;
  }

  float* cached_key(const Batch::Sequence& sequence, int place, int layer, int head) const {
    auto* keys = reinterpret_cast<float*>(page_part(sequence.pages[place / kPageTokens], layer, head));
    return keys + place % kPageTokens * shapes().attention.head_dim;
  }
  float* value_of(float* key) const { return key + kPageTokens * shapes().attention.head_dim; }

  void attend(const AttentionOp& op, const Batch::Sequence& sequence, int i, int head) {
    const MixerShapes::Attention& shape = shapes().attention;
    const int index = sequence.first_row + i, size = shape.head_dim;
    const auto key = [&](int place) {
      return cached_key(sequence, place, op.layer, head / (shape.heads / shape.kv_heads));
    };
    const float* raw_query = row(op.q, index) + head * shape.query_stride();
    const Floats query = rotated(raw_query, op.q_norm, index);

    const int visible = std::max(batch().visible_tokens, sequence.past + i + 1);
    Floats weights(visible);
    for (int place = 0; place < visible; ++place)
      weights[place] = dot(query.data(), key(place), size) / std::sqrt(size);
    if (op.skips_first_token) weights[0] = -HUGE_VALF;
    softmax(weights);

    float* out = row(op.out, index) + head * size;
    std::fill_n(out, size, 0);
    for (int place = 0; place < visible; ++place) add_scaled(value_of(key(place)), weights[place], size, out);
    for (int d = 0; shape.output_gate && d < size; ++d) out[d] *= sigmoid(raw_query[size + d]);
  }

  // `tail` holds the last inputs, oldest first.
  Floats convolve(const DeltaNetOp& op, const float* input, float* tail) const {
    const int channels = shapes().delta_net.channels(), taps = shapes().delta_net.conv_kernel;
    Floats window(tail, tail + (taps - 1) * channels);
    window.insert(window.end(), input, input + channels);
    std::copy(window.begin() + channels, window.end(), tail);

    Floats result(channels);
    for (int channel = 0; channel < channels; ++channel) {
      double sum = 0;
      for (int at = channel; at < taps * channels; at += channels) sum += vector(op.conv)[at] * window[at];
      result[channel] = silu(sum);
    }
    return result;
  }

  // `memory` is the head's state, as [value][key].
  Floats delta_rule(const DeltaNetOp& op, int head, const Floats& qkv, float a, float b, float* memory) const {
    const MixerShapes::DeltaNet& shape = shapes().delta_net;
    const int key_width = shape.key_heads * shape.key_dim, key_start = shape.key_head_of(head) * shape.key_dim;
    const Floats q = unit_length(&qkv[key_start], shape.key_dim);
    const Floats k = unit_length(&qkv[key_width + key_start], shape.key_dim);
    const float* v = &qkv[2 * key_width + head * shape.value_dim];
    const double beta = sigmoid(b);
    const double decay = std::exp(vector(op.decay_rate)[head] * softplus(a + vector(op.dt_bias)[head]));

    Floats output(shape.value_dim);
    for (int d = 0; d < shape.value_dim; ++d) {
      float* column = memory + d * shape.key_dim;
      for (int i = 0; i < shape.key_dim; ++i) column[i] *= decay;
      add_scaled(k.data(), beta * (v[d] - dot(column, k.data(), shape.key_dim)), shape.key_dim, column);
      output[d] = dot(column, q.data(), shape.key_dim) / std::sqrt(shape.key_dim);
    }
    return normed(output.data(), shape.value_dim, op.norm);
  }

  // Returns the heads' outputs, before their gate.
  Floats take_token(const DeltaNetOp& op, const DeltaInputs& inputs, int index, float* memory) const {
    const MixerShapes::DeltaNet& shape = shapes().delta_net;
    const Floats qkv = convolve(op, inputs.qkv + index * shape.channels(), memory + shape.matrix_floats());
    Floats outputs;
    for (int head = 0, at = index * shape.value_heads; head < shape.value_heads; ++head, ++at) {
      float* matrix = memory + head * shape.key_dim * shape.value_dim;
      std::ranges::copy(delta_rule(op, head, qkv, inputs.a[at], inputs.b[at], matrix), std::back_inserter(outputs));
    }
    return outputs;
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace qwick
