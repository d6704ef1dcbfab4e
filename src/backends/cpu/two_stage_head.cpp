#include "backends/cpu/two_stage_head.h"

#include <algorithm>
#include <bit>

namespace qwick::cpu {
namespace {

constexpr int kTasksEach = 8;

// Calls take(first, end) for even shares of the items, on all threads.
template <class Take>
void share_out(Workers& workers, int items, const Take& take) {
  const int tasks = std::min(items, kTasksEach * workers.threads());
  const auto start = [&](std::int64_t task) { return static_cast<int>(task * items / tasks); };
  workers.for_each(tasks, [&](int task, float* scratch) { take(start(task), start(task + 1), scratch); });
}

}  // namespace

void TwoStageHead::run(const Task& task) {
  auto* peaks = peaks_.get<float>(task.outputs.size() * tile_count(task.weight.rows));
  workers_.reserve_scratch(std::max<size_t>(task.weight.columns, kPanelBytes / sizeof(float)));
  score_coarsely(task, peaks);
  choose_tiles(task, peaks);
  score_precisely(task);
}

void TwoStageHead::score_coarsely(const Task& task, float* peaks) {
  const int tokens = static_cast<int>(task.outputs.size()), tiles = tile_count(task.copy.rows);
  const int bits = coarse_bits(task.outputs[0]->scoring);
  const size_t columns = task.copy.columns;
  auto* levels = levels_.get<std::int8_t>(tokens * columns);
  workers_.for_each(tokens, [&](int i, float* scratch) {
    factors_[i] = prepare_coarse_input(task.copy, {task.hidden + i * columns, columns}, {scratch, columns},
                                       {levels + i * columns, columns});
  });
  share_out(workers_, tiles, [&](int first, int end, float* /*scratch*/) {
    workers_.kernels().multiply_coarse({.bits = bits,
                                        .columns = task.copy.columns,
                                        .tiles = task.copy.tile(first),
                                        .low_bits = task.copy.low_bits(first),
                                        .tile_count = end - first,
                                        .tokens = tokens,
                                        .factors = factors_.data(),
                                        .levels = levels,
                                        .scores = task.logits + first * kTileRows,
                                        .peaks = peaks + first,
                                        .score_stride = stride(task.weight),
                                        .prefetch = workers_.prefetch()});
  });
  profiler_.work().bytes += tiles * (sizeof(CoarseTileHeader) + bits * coarse_plane_bytes(task.copy.columns));
  profiler_.work().int8_multiply_adds += tokens * columns * task.copy.rows;
}

void TwoStageHead::choose_tiles(const Task& task, float* peaks) {
  const size_t rows = task.weight.rows, tiles = tile_count(task.weight.rows);
  choosers_.assign(tiles, 0);
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    const std::span scores(task.logits + i * stride(task.weight), rows), own_peaks(peaks + i * tiles, tiles);
    // The rows that pad the last tile must not count towards its peak.
    own_peaks.back() = std::ranges::max(scores.subspan((tiles - 1) * kTileRows));
    for (const int tile : shortlist_.choose(scores, own_peaks, *task.outputs[i])) choosers_[tile] |= 1U << i;
  }
  chosen_.clear();
  chosen_.reserve(tiles);
  for (size_t tile = 0; tile < tiles; ++tile) {
    if (choosers_[tile] != 0) chosen_.push_back(static_cast<int>(tile));
  }
}

// A tile comes from memory once, however many outputs chose it.
void TwoStageHead::score_precisely(const Task& task) {
  const PackedMatrix& weight = task.weight;
  const Kernels& kernels = workers_.kernels();
  const size_t input_bytes = input_block_bytes(weight.format) * (weight.columns / kBlockColumns);
  const size_t bytes = tile_bytes(weight.format, weight.columns);
  auto* prepared = prepared_.get<std::byte>(task.outputs.size() * input_bytes);
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    kernels.prepare_input({.format = weight.format,
                           .columns = weight.columns,
                           .values = task.hidden + i * weight.columns,
                           .column_scales = weight.column_scales,
                           .group = prepared + i * input_bytes,
                           .group_tokens = 1,
                           .token = 0});
  }
  share_out(workers_, static_cast<int>(chosen_.size()), [&](int first, int end, float* scratch) {
    for (const int tile : std::span(chosen_).subspan(first, end - first)) {
      const std::byte* start = weight.tiles + tile * bytes;
      for (std::uint32_t left = choosers_[tile]; left != 0; left &= left - 1) {
        const int i = std::countr_zero(left);
        float* logits = task.logits + i * stride(weight) + tile * kTileRows;
        std::array<float, kStripRows> results;
        kernels.multiply({.format = weight.format,
                          .columns = weight.columns,
                          .tiles = start,
                          .tile_count = 1,
                          .input = prepared + i * input_bytes,
                          .tokens = 1,
                          .out = results.data(),
                          .panel = reinterpret_cast<std::byte*>(scratch),
                          .run = {start, start + bytes, workers_.prefetch()},
                          .destination = logits,
                          .destination_stride = 0});
        std::copy_n(results.begin(), kTileRows, logits);
      }
    }
  });
  profiler_.work().bytes += chosen_.size() * bytes;
}

}  // namespace qwick::cpu
