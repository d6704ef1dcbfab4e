#include <algorithm>

#include "backends/khronos/khronos_backend.h"
#include "base/error.h"

namespace qwick::khronos {
namespace {

// A few queries would leave most of a GPU idle, so their keys are split among this many work groups.
constexpr int kNarrowSplits = 16;

}  // namespace

void KhronosBackend::configure_attention() {
  const MixerShapes::Attention& shape = shapes_.attention;
  if (shape.head_dim > 2 * kThreads) {
    fail(ErrorKind::kUnsupported, "the model's head_dim is {}, and the {} back end runs up to {}", shape.head_dim,
         device_->facts().api, 2 * kThreads);
  }
  pages_.add_parts(2 * shape.layers, sizeof(std::uint16_t) * kPageTokens * shape.kv_heads * shape.head_dim);
  if (shape.indexer.is_used()) pages_.add_parts(shape.layers, shape.indexer.page_part_bytes());
}

size_t KhronosBackend::partials_bytes() const {
  const size_t queries = std::max(max_rows_, std::min(max_rows_, kMostNarrowRows) * kNarrowSplits);
  return sizeof(float) * queries * shapes_.attention.heads * (shapes_.attention.head_dim + 4);
}

HeadArguments KhronosBackend::head_arguments(int heads, int stride, const std::optional<Norm>& norm) const {
  return {.heads = heads,
          .head_dim = shapes_.attention.head_dim,
          .head_stride = stride,
          .pairs = static_cast<int>(shapes_.attention.rotary.frequencies.size()),
          .has_norm = norm.has_value(),
          .epsilon = norm ? norm->epsilon : 0};
}

void KhronosBackend::append_to_cache(const AttentionOp& op) {
  const MixerShapes::Attention& shape = shapes_.attention;
  recorder_.launch({"append", with_subgroups()}, {shape.kv_heads, rows(), 1},
                   {tensors_[op.k], op.k_norm ? tensors_[op.k_norm->weight] : Range{}, step_.rotations, step_.rows,
                    tensors_[op.v], pages_[2 * op.layer], pages_[2 * op.layer + 1]},
                   head_arguments(shape.kv_heads, shape.head_dim, op.k_norm));
}

// A work group cannot be cut short, so the keys are taken in passes, which bound its time at any depth. Unlike the cuts
// of the grid, passes round differently, and so they start at fixed positions.
void KhronosBackend::add_attention_passes(const AttentionOp& op, Range queries, Range partials,
                                          AttentionArguments arguments) {
  const MixerShapes::Attention& shape = shapes_.attention;
  const std::vector<int>& keys_of_runs = step_.keys_of_runs;
  if (keys_of_runs.empty()) return;
  const int most_keys = std::ranges::max(keys_of_runs);
  arguments.pass_keys = device_->facts().tuning.attention_spans * arguments.splits * kThreads;
  for (; arguments.pass_start < most_keys; arguments.pass_start += arguments.pass_keys) {
    const auto spans_of = [&](int keys) {
      return divide_up(std::clamp(keys - arguments.pass_start, 0, arguments.pass_keys), kThreads);
    };
    const Grid grid = {static_cast<int>(keys_of_runs.size()), shape.kv_heads,
                       std::min(arguments.splits, spans_of(most_keys))};
    const int most_spans = divide_up(spans_of(most_keys), arguments.splits);
    double all_spans = 0;
    for (const int keys : keys_of_runs) all_spans += spans_of(keys);
    recorder_.expect_work({.of_group = 2.0 * kRunQueries * shape.head_dim * kThreads * most_spans,
                           .least_share = all_spans / most_spans / grid[0] / grid[2]});
    recorder_.launch(
        {"attend", {.head_dim = shape.head_dim}}, grid,
        {step_.query_runs, step_.rows, step_.pages, queries, pages_[2 * op.layer], pages_[2 * op.layer + 1], partials,
         shape.indexer.is_used() ? tensors_[op.chosen_blocks] : Range{}},
        arguments);
  }
}

void KhronosBackend::attention(const AttentionOp& op) {
  const MixerShapes::Attention& shape = shapes_.attention;
  scratch_.rewind();
  const Range queries = scratch_rows(static_cast<size_t>(shape.heads) * shape.head_dim);
  const Range partials = scratch_.take(partials_bytes());
  if (batch_->visible_tokens == 0) {
    append_to_cache(op);
    recorder_.overlap();
  }
  recorder_.launch({"prepare_queries", with_subgroups()}, {shape.heads, rows(), 1},
                   {tensors_[op.q], op.q_norm ? tensors_[op.q_norm->weight] : Range{}, step_.rotations, queries},
                   head_arguments(shape.heads, shape.query_stride(), op.q_norm));

  const AttentionArguments arguments = {.heads = shape.heads,
                                        .kv_heads = shape.kv_heads,
                                        .splits = rows() <= kMostNarrowRows ? kNarrowSplits : 1,
                                        .first_key = op.skips_first_token ? 1 : 0,
                                        .has_gate = shape.output_gate,
                                        .block_tokens = shape.indexer.block_tokens,
                                        .listed_blocks = shape.indexer.listed_blocks()};
  add_attention_passes(op, queries, partials, arguments);
  recorder_.launch({"merge_splits", {.head_dim = shape.head_dim}},
                   {divide_up(shape.heads * shape.head_dim / 4, kThreads), rows(), 1},
                   {step_.rows, partials, tensors_[op.q], tensors_[op.out]}, arguments);
}

}  // namespace qwick::khronos
