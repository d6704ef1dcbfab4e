#include <algorithm>
#include <array>

#include "backends/cpu/cpu_backend.h"

namespace qwick::cpu {

static_assert(kPageTokens == kLineFloats && kSpanTokens % kPageTokens == 0);

void CpuBackend::attention(const AttentionOp& op) {
  append_to_cache(op);

  const MixerShapes::Attention& shape = shapes().attention;
  query_runs_.clear();
  for (const Batch::Sequence& sequence : batch().sequences) {
    const int queries = sequence.rows * (shape.heads / shape.kv_heads);
    for (int kv_head = 0; kv_head < shape.kv_heads; ++kv_head) {
      // The last queries see the most, so they go first and the threads finish together.
      for (int end = queries; end > 0; end -= kMaxQueries) {
        const int count = std::min(end, kMaxQueries);
        query_runs_.push_back({&sequence, kv_head, end - count, count});
      }
    }
  }
  workers_.reserve_scratch(2 * kMaxQueries * shape.head_dim + kGroupTokens * (kSpanTokens + shape.head_dim));
  workers_.for_each(static_cast<int>(query_runs_.size()),
                    [&](int index, float* scratch) { attend(op, query_runs_[index], scratch); });
}

void CpuBackend::norm_and_rotate(float* head, const std::optional<Norm>& norm, int index) const {
  const MixerShapes::Attention& shape = shapes().attention;
  if (norm) resolve(*norm).apply(kernels(), head, shape.head_dim, head);
  kernels().rotate(head, rotation(index), static_cast<int>(shape.rotary.frequencies.size()));
}

// Keys of neighbouring tokens share cache lines, so threads divide the heads and not the tokens.
void CpuBackend::append_to_cache(const AttentionOp& op) {
  const MixerShapes::Attention& shape = shapes().attention;
  workers_.for_each(shape.kv_heads, [&](int head, float* /*scratch*/) {
    for (const Batch::Sequence& sequence : batch().sequences) {
      for (int i = 0; i < sequence.rows; ++i) {
        const int index = sequence.first_row + i, place = sequence.past + i;
        float* key = row(op.k, index) + head * shape.head_dim;
        norm_and_rotate(key, op.k_norm, index);
        std::byte* part = page_part(sequence.pages[place / kPageTokens], op.layer, head);
        kernels().append_to_cache({.key = key,
                                   .value = row(op.v, index) + head * shape.head_dim,
                                   .head_dim = shape.head_dim,
                                   .token = place % kPageTokens,
                                   .page_part = reinterpret_cast<std::uint16_t*>(part)});
      }
    }
  });
}

void CpuBackend::attend(const AttentionOp& op, const QueryRun& run, float* scratch) const {
  const MixerShapes::Attention& shape = shapes().attention;
  const int size = shape.head_dim, group = shape.heads / shape.kv_heads;
  const auto token_of = [&](int q) { return (run.first + q) / group; };
  const auto row_of = [&](int q) { return run.sequence->first_row + token_of(q); };
  const auto head_of = [&](int q) { return run.kv_head * group + (run.first + q) % group; };
  const auto query_of = [&](int q) { return row(op.q, row_of(q)) + head_of(q) * shape.query_stride(); };
  float* queries = scratch;
  float* results = queries + kMaxQueries * size;

  std::array<int, kMaxQueries> visible{};
  for (int q = 0; q < run.count; ++q) {
    norm_and_rotate(query_of(q), op.q_norm, row_of(q));
    kernels().scale(query_of(q), 1 / std::sqrt(static_cast<float>(size)), nullptr, size, queries + q * size);
    visible[q] = run.sequence->past + token_of(q) + 1;
  }
  kernels().attend({.queries = run.count,
                    .head_dim = size,
                    .query = queries,
                    .visible = visible.data(),
                    .first_page_part = reinterpret_cast<const std::uint16_t*>(page_part(0, op.layer, run.kv_head)),
                    .page_stride = page_bytes() / sizeof(std::uint16_t),
                    .pages = run.sequence->pages.data(),
                    .out = results,
                    .scratch = results + kMaxQueries * size});
  for (int q = 0; q < run.count; ++q) {
    float* out = row(op.out, row_of(q)) + head_of(q) * size;
    if (shape.output_gate) {
      kernels().gate_by_sigmoid(results + q * size, query_of(q) + size, size, out);
    } else {
      std::copy_n(results + q * size, size, out);
    }
  }
}

}  // namespace qwick::cpu
