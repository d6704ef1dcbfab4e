#include "backends/cuda/kernels/rows.h"

#include "backends/cuda/kernels/norm.cuh"
#include "backends/cuda/kernels/recent.cuh"
#include "backends/cuda/kernels/weights.cuh"

namespace qwick::cuda {
namespace {

QWICK_DEVICE float stored_float(Format format, const std::byte* block, int row, int column) {
  if (format == Format::kF32) return load<float>(block + 4 * (column * kTileRows + row));
  if (format == Format::kF16) return from_half(load<Half>(block + 2 * (column * kTileRows + row)));
  return float_of(Word{load<Half>(block + 2 * ((column / 2 * kTileRows + row) * 2 + column % 2))} << 16);
}

QWICK_DEVICE void repack(const RepackArguments& a, const ClockSwitch& clocks) {
  constexpr int kBytes = PackedBlock<Format::kF16>::kBytes;
  begin_kernel(clocks);
  const int index = block_x() * block_warps() + warp();
  if (index >= a.blocks) return;
  const auto format = static_cast<Format>(a.format);
  const std::byte* block = row_of(a.from, index, format == Format::kF32 ? 2 * kBytes : kBytes);
  for (int half = 0; half < 2; ++half) {
    Words words;
    QWICK_UNROLL
    for (int w = 0; w < 4; ++w) {
      const int row = 2 * fragment_row() + half, column = 8 * fragment_quarter() + 2 * w;
      words.at[w] = to_halves(stored_float(format, block, row, column), stored_float(format, block, row, column + 1));
    }
    store(row_of(a.to, index, kBytes) + half * kBytes / 2 + sizeof(Words) * lane(), words);
  }
}

QWICK_DEVICE void embed(const EmbedArguments& a, const ClockSwitch& clocks) {
  const DeviceMatrix& table = a.table;
  const StepRow row = a.rows[block_x()];
  float* out = row_of(a.out, block_x(), table.columns);
  begin_kernel(clocks);
  if (row.embedding != kNone) {
    for (int i = thread_index(); i < table.columns; i += block_threads()) out[i] = a.pool[row.embedding + i];
    return;
  }
  const int token = real_token(row.token, a.kept_tokens);
  if (fragment_row() != token % kTileRows / 2) return;
  with_format(table.format, [&](auto tag) {
    for (int index = warp(); index * kBlockColumns < table.columns; index += block_warps()) {
      const Fragment rows = load_block<decltype(tag)::kFormat>(tile_of(table, token / kTileRows), index).decode();
      const Words halves = token % 2 == 0 ? rows.upper : rows.lower;
      QWICK_UNROLL
      for (int i = 0; i < 8; ++i) {
        const int column = index * kBlockColumns + 8 * fragment_quarter() + i;
        const float scale = table.column_scales != nullptr ? table.column_scales[column] * table.gain : 1;
        out[column] = from_half(static_cast<Half>(halves.at[i / 2] >> i % 2 * 16)) * scale;
      }
    }
  });
}

QWICK_DEVICE void add_deep_stack(const DeepStackArguments& a, const ClockSwitch& clocks) {
  const StepRow row = a.rows[block_x()];
  begin_kernel(clocks);
  if (row.deep_stack_floats < (a.layer + 1) * a.width) return;
  for (int i = thread_index(); i < a.width; i += block_threads()) {
    row_of(a.x, block_x(), a.width)[i] += a.pool[row.deep_stack + a.layer * a.width + i];
  }
}

QWICK_DEVICE void accumulate(const AccumulateArguments& a, const ClockSwitch& clocks) {
  begin_kernel(clocks);
  for (int i = thread_index(); i < a.width; i += block_threads()) {
    row_of(a.x, block_x(), a.width)[i] += row_of(a.values, block_x(), a.width)[i];
  }
}

QWICK_DEVICE void shift_states(const ShiftArguments& a, const ClockSwitch& clocks) {
  const StepSequence sequence = a.sequences[block_x()];
  const auto logged = [&](int row) { return reinterpret_cast<float*>(a.log.first + row * a.log.stride); };
  const auto x = [&](int row) { return row_of(a.x, sequence.first_row + row, a.width); };
  const auto previous = [&](int row) { return row_of(a.previous, sequence.first_row + row, a.width); };
  const int first_draft = sequence.rows - sequence.drafts;
  begin_kernel(clocks);
  if (block_y() == 0) {
    auto* kept = reinterpret_cast<float*>(a.slots.first + sequence.slot * a.slots.stride);
    const float* last = sequence.accepted > 0 ? logged(sequence.accepted_in_log + sequence.accepted - 1) : kept;
    for (int i = thread_index(); i < a.width; i += block_threads()) {
      const float before = sequence.past > 0 ? last[i] : 0;
      if (sequence.rows > 0) previous(0)[i] = before;
      if (a.x != nullptr) kept[i] = first_draft > 0 ? x(first_draft - 1)[i] : before;
    }
  }
  if (a.x == nullptr) return;
  for (int row = block_y(); row < sequence.rows; row += grid_y()) {
    for (int i = thread_index(); i < a.width; i += block_threads()) {
      if (row > 0) previous(row)[i] = x(row - 1)[i];
      if (row >= first_draft) logged(sequence.drafts_in_log + row - first_draft)[i] = x(row)[i];
    }
  }
}

QWICK_DEVICE void remember(const RememberArguments& a, const ClockSwitch& clocks) {
  const RowPlace place(a.places, block_x());
  begin_kernel(clocks);
  if (place.token + a.ring.rows < place.sequence.past + place.sequence.rows) return;  // A later row takes its place.
  for (int i = thread_index(); i < a.ring.width; i += block_threads()) {
    place.in_ring(a.ring, place.token)[i] =
        i < a.left_width ? row_of(a.left, block_x(), a.left_width)[i]
                         : row_of(a.right, block_x(), a.ring.width - a.left_width)[i - a.left_width];
  }
}

// `out` may be the input row itself.
QWICK_DEVICE void norm_row(const FloatInput& input, int row, float* run_sums, float* out) {
  sum_squares(input, row, run_sums);
  sync_block();
  const float factor = input.norm != nullptr ? norm_factor(input, run_sums) : 1;
  for (int column = 4 * thread_index(); column < input.width; column += 4 * block_threads()) {
    store(out + column, weighted_four(input, row, column, factor));
  }
  sync_block();
}

QWICK_DEVICE void pick_rows(const PickArguments& a, const ClockSwitch& clocks) {
  begin_kernel(clocks);
  norm_row(a.input, a.picked_rows[block_x()], shared_as<float>(), row_of(a.out, block_x(), a.input.width));
}

QWICK_DEVICE void mtp_input(const MtpInputArguments& a, const ClockSwitch& clocks) {
  const int width = a.hidden.width;
  float* out = row_of(a.out, block_x(), 2 * width);
  begin_kernel(clocks);
  norm_row(a.embedding, block_x() / a.streams, shared_as<float>(), out);
  norm_row(a.hidden, block_x(), shared_as<float>(), out + width);
  norm_row({out + width, a.hidden_again.norm + block_x() % a.streams * width, a.hidden_again.epsilon, width}, 0,
           shared_as<float>(), out + width);
}

QWICK_DEVICE void close_step(const CloseArguments& a, const ClockSwitch& clocks) {
  begin_kernel(clocks);
  fence_for_other_blocks();
  sync_warp();
  a.published[lane()] = a.clocks[lane()];
}

}  // namespace

Kernel<RepackArguments> repack_kernel() { return kernel_of<RepackArguments, repack, kRowThreads>(); }
Kernel<EmbedArguments> embed_kernel() { return kernel_of<EmbedArguments, embed, kRowThreads>(); }
Kernel<DeepStackArguments> deep_stack_kernel() { return kernel_of<DeepStackArguments, add_deep_stack, kRowThreads>(); }
Kernel<AccumulateArguments> accumulate_kernel() { return kernel_of<AccumulateArguments, accumulate, kRowThreads>(); }
Kernel<RememberArguments> remember_kernel() { return kernel_of<RememberArguments, remember, kRowThreads>(); }
Kernel<PickArguments> pick_kernel() { return kernel_of<PickArguments, pick_rows, kRowThreads>(); }
Kernel<MtpInputArguments> mtp_input_kernel() { return kernel_of<MtpInputArguments, mtp_input, kRowThreads>(); }
Kernel<ShiftArguments> shift_kernel() { return kernel_of<ShiftArguments, shift_states, kRowThreads>(); }
Kernel<CloseArguments> close_kernel() { return kernel_of<CloseArguments, close_step, kWarpThreads>(); }

}  // namespace qwick::cuda
