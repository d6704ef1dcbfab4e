#pragma once

#include <cmath>

#include "backends/cuda/kernels/primitives.cuh"

// Small pieces that many kernels share.
namespace qwick::cuda {

inline constexpr float kLog2E = 1.44269504F;
inline constexpr int kLineBytesOfCache = 128;

// These use shifts and masks, since the compiler does not always see that a thread's index is never negative.
QWICK_DEVICE int lane() { return thread_index() & 31; }
QWICK_DEVICE int warp() { return thread_index() >> 5; }
QWICK_DEVICE int block_warps() { return block_threads() >> 5; }
// These are the g and t of the fragment layout in words.h.
QWICK_DEVICE int fragment_row() { return lane() >> 2; }
QWICK_DEVICE int fragment_quarter() { return lane() & 3; }

template <class T>
QWICK_DEVICE T smaller(T a, T b) {
  return a < b ? a : b;
}
template <class T>
QWICK_DEVICE T larger(T a, T b) {
  return a > b ? a : b;
}

template <class T>
QWICK_DEVICE T load(const void* from) {
  return *static_cast<const T*>(from);
}
template <class T>
QWICK_DEVICE void store(void* to, const T& value) {
  *static_cast<T*>(to) = value;
}
template <class T>
QWICK_DEVICE T* shared_as(size_t offset = 0) {
  return reinterpret_cast<T*>(shared_memory() + offset);
}
template <class T>
QWICK_DEVICE T* row_of(T* rows, int index, int width) {
  return rows + static_cast<size_t>(index) * width;
}

// Every block calls this, before it reads what an earlier kernel of the step writes and before it writes anything.
QWICK_DEVICE void begin_kernel(const ClockSwitch& clocks) {
  wait_for_earlier_kernels();
  let_next_kernel_start();
  if (clocks.ending_clock == clocks.starting_clock || thread_index() + block_x() + block_y() + block_z() > 0) return;
  const Nanoseconds time = now();
  atomic_add(clocks.ending_clock, time);
  atomic_add(clocks.starting_clock, 0 - time);
}

// Every thread of the block must call this.
QWICK_DEVICE void prefetch(const void* from, int bytes) {
  for (int at = thread_index() * kLineBytesOfCache; at < bytes; at += block_threads() * kLineBytesOfCache) {
    prefetch_line(static_cast<const std::byte*>(from) + at);
  }
}

// Every thread of the block must call this.
QWICK_DEVICE void start_copies(std::byte* to, const std::byte* from, int bytes) {
  for (int at = thread_index() * 16; at < bytes; at += block_threads() * 16) start_copy(to + at, from + at);
}

// Returns whether all other blocks that share the counter have already arrived, in which case what they wrote can be
// read. The last block resets the counter to zero.
QWICK_DEVICE bool arrives_last(int* counter, int blocks) {
  fence_for_other_blocks();
  sync_block();
  const bool is_last = thread_index() == 0 && atomic_add(counter, 1) == blocks - 1;
  if (is_last) {
    *counter = 0;
    fence_for_other_blocks();
  }
  return sync_block_and_ask_any(is_last);
}

// Sums over each run of kLanes lanes, all of which get the result.
template <int kLanes = kWarpThreads>
QWICK_DEVICE float sum_of_lanes(float value) {
  QWICK_UNROLL
  for (int distance = kLanes / 2; distance > 0; distance /= 2) value += shuffle_xor(value, distance);
  return value;
}
template <int kLanes = kWarpThreads>
QWICK_DEVICE float max_of_lanes(float value) {
  QWICK_UNROLL
  for (int distance = kLanes / 2; distance > 0; distance /= 2) value = fmaxf(value, shuffle_xor(value, distance));
  return value;
}

// Every thread of the block must call this, and gets the result. It uses the start of the shared memory, a float for
// each warp.
QWICK_DEVICE float sum_of_block(float value) {
  value = sum_of_lanes(value);
  sync_block();
  if (lane() == 0) shared_as<float>()[warp()] = value;
  sync_block();
  float sum = 0;
  for (int i = 0; i < block_warps(); ++i) sum += shared_as<float>()[i];
  return sum;
}

// Maps floats to integers that sort in the same order. NaN maps to 0.
QWICK_DEVICE Word to_rank(float value) {
  const Word bits = bits_of(value + 0.0F);
  return value != value ? 0 : bits >> 31 != 0 ? ~bits : bits | 1U << 31;
}
QWICK_DEVICE float from_rank(Word rank) { return float_of(rank >> 31 != 0 ? rank ^ 1U << 31 : ~rank); }

QWICK_DEVICE float fast_exp(float x) { return fast_exp2(x * kLog2E); }
QWICK_DEVICE float sigmoid(float x) { return fast_reciprocal(1 + fast_exp(-x)); }
QWICK_DEVICE float silu(float x) { return x * sigmoid(x); }
QWICK_DEVICE float rms_factor(float squares, int count, float epsilon) {
  return fast_inverse_root(fmaf(squares, fast_reciprocal(static_cast<float>(count)), epsilon));
}

// Converts a value for the cache, which must never hold one that is not finite: tokens that a query cannot see are
// still multiplied, by a weight of zero. A value that is too large, or not a number, is reported to the host, which
// fails the step.
QWICK_DEVICE Half to_cached_half(float value, int* has_overflowed) {
  constexpr float kLargestHalf = 65504;
  const bool fits = fabsf(value) <= kLargestHalf;
  if (!fits) *has_overflowed = 1;
  return static_cast<Half>(to_halves(fits ? value : 0, 0));
}

// Four adjacent tensor-core results already have the layout of a first operand, so they only need rounding to halves.
QWICK_DEVICE Fragment to_fragment(const float (*sums)[4]) {
  Fragment a;
  QWICK_UNROLL
  for (int w = 0; w < 4; ++w) {
    a.upper.at[w] = to_halves(sums[w][0], sums[w][1]);
    a.lower.at[w] = to_halves(sums[w][2], sums[w][3]);
  }
  return a;
}

// Within each 32 columns, this exchanges the eight that a lane holds of a fragment with eight in a row.
QWICK_DEVICE int transposed_column(int column) { return (column & ~30) | (column & 6) << 2 | (column & 24) >> 2; }

// A matrix in fragment order is 8 x 32 pieces, row by row, each as the 32 lanes' Words. So it needs no rearranging on
// its way from any memory to the tensor cores.
QWICK_DEVICE int fragment_index(int row, int column, int columns) {
  return (row / 8 * (columns / 32) + column / 32) * 256 + row % 8 * 32 + transposed_column(column % 32);
}
QWICK_DEVICE Words fragment_piece(const void* matrix, int piece) {
  return static_cast<const Words*>(matrix)[piece * kWarpThreads + lane()];
}

}  // namespace qwick::cuda
