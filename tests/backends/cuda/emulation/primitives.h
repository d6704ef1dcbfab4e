#pragma once

#include <bit>
#include <cmath>
#include <utility>

#include "backends/cuda/emulation/threads.h"

// Stands in for src/backends/cuda/kernels/primitives.cuh, which says what each of these means.

#define QWICK_DEVICE inline
#define QWICK_UNROLL
#define QWICK_NO_UNROLL

namespace qwick::cuda {

inline int thread_index() { return emulation::where.thread; }
inline int block_threads() { return emulation::where.threads; }
inline int block_x() { return emulation::where.block.x; }
inline int block_y() { return emulation::where.block.y; }
inline int block_z() { return emulation::where.block.z; }
inline int grid_x() { return emulation::where.grid.x; }
inline int grid_y() { return emulation::where.grid.y; }
inline int grid_z() { return emulation::where.grid.z; }

inline Word in_register(Word constant) { return constant; }
inline Word bits_of(float value) { return std::bit_cast<Word>(value); }
inline float float_of(Word bits) { return std::bit_cast<float>(bits); }

inline void sync_block() { emulation::meet_block(false); }
inline bool sync_block_and_ask_any(bool answer) { return emulation::meet_block(answer); }
void sync_warp();
Word shuffle(Word value, int from_lane);
inline float shuffle_xor(float value, int lanes) {
  return float_of(shuffle(bits_of(value), thread_index() % kWarpThreads ^ lanes));
}
Word warp_max(Word value);

inline void let_next_kernel_start() {}
inline void wait_for_earlier_kernels() { emulation::where.has_waited = true; }
Nanoseconds now();

inline std::byte* shared_memory() { return emulation::where.shared_memory; }
template <class T>
T atomic_add(T* to, T value) {
  return std::exchange(*to, *to + value);
}
inline void add_in_memory(float* to, float value) { *to += value; }
inline void add_in_memory(float* to, FloatPair pair) {
  auto& both = *reinterpret_cast<FloatPair*>(to);
  both = {{both.at[0] + pair.at[0], both.at[1] + pair.at[1]}};
}
inline void fence_for_other_blocks() {}
template <class T>
void stream(const std::byte* from, T& to) {
  to = *reinterpret_cast<const T*>(from);
}
// They touch the memory, so that the sanitizer sees where it is.
void prefetch_line(const void* from);
void prefetch_run(const void* from, int bytes);
inline void start_copy(void* to, const void* from, bool is_wanted = true) {
  emulation::start_copy(to, is_wanted ? from : nullptr);
}
using emulation::close_copy_group;
template <int kLeftRunning>
void finish_copy_groups() {
  emulation::finish_copy_groups(kLeftRunning);
}

Word permute_bytes(Word low, Word high, Word selector);
Word to_halves(float first, float second);
float from_half(Half bits);
inline Word repeat_half(Word halves, int which) { return (halves >> 16 * which & 0xFFFF) * 0x10001; }
Word multiply_add_halves(Word a, Word b, Word c);
inline Word subtract_halves(Word a, Word b) { return multiply_add_halves(b, 0xBC00BC00, a); }
inline Word multiply_halves(Word a, Word b) { return multiply_add_halves(a, b, 0x80008000); }
inline float fast_exp2(float x) { return std::exp2(x); }
inline float fast_reciprocal(float x) { return 1 / x; }
inline float fast_inverse_root(float x) { return 1 / std::sqrt(x); }

void multiply_fragments(const Fragment& a, const Words& b, float (&sums)[4]);
Words load_fragment(const std::byte* eight_columns);

namespace emulation {

// What a Kernel's entry points to.
struct Entry {
  void (*run)(const std::byte* arguments, const ClockSwitch& clocks);
  int most_threads, argument_bytes;
};

}  // namespace emulation

template <class Arguments, void (*kBody)(const Arguments&, const ClockSwitch&), int kMostThreads, int kLeastBlocks = 1>
Kernel<Arguments> kernel_of() {
  static constexpr emulation::Entry kEntry = {[](const std::byte* arguments, const ClockSwitch& clocks) {
                                                kBody(*reinterpret_cast<const Arguments*>(arguments), clocks);
                                              },
                                              kMostThreads, sizeof(Arguments)};
  return {&kEntry};
}

}  // namespace qwick::cuda
