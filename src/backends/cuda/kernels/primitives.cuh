#pragma once

#include "backends/cuda/kernels/kernel.h"
#include "backends/cuda/kernels/words.h"

// All that the kernels use of CUDA. The tests put their own version of this layer in its place, and so run the same
// kernel source on the host.
#ifdef __CUDACC__

#define QWICK_DEVICE __device__ __forceinline__
#define QWICK_UNROLL _Pragma("unroll")
#define QWICK_NO_UNROLL _Pragma("unroll 1")

namespace qwick::cuda {

// Threads.

QWICK_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
QWICK_DEVICE int block_threads() { return static_cast<int>(blockDim.x); }
QWICK_DEVICE int block_x() { return static_cast<int>(blockIdx.x); }
QWICK_DEVICE int block_y() { return static_cast<int>(blockIdx.y); }
QWICK_DEVICE int block_z() { return static_cast<int>(blockIdx.z); }
QWICK_DEVICE int grid_x() { return static_cast<int>(gridDim.x); }
QWICK_DEVICE int grid_y() { return static_cast<int>(gridDim.y); }
QWICK_DEVICE int grid_z() { return static_cast<int>(gridDim.z); }

QWICK_DEVICE void sync_block() { __syncthreads(); }
QWICK_DEVICE void sync_warp() { __syncwarp(); }
QWICK_DEVICE bool sync_block_and_ask_any(bool answer) { return __syncthreads_or(answer) != 0; }
QWICK_DEVICE Word shuffle(Word value, int from_lane) { return __shfl_sync(~0U, value, from_lane); }
QWICK_DEVICE float shuffle_xor(float value, int lanes) { return __shfl_xor_sync(~0U, value, lanes); }
QWICK_DEVICE Word warp_max(Word value) { return __reduce_max_sync(~0U, value); }

// From sm_90 on, a kernel starts while the one before it still runs, and may read constants until it has to wait.
QWICK_DEVICE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
QWICK_DEVICE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
QWICK_DEVICE Nanoseconds now() {
  Nanoseconds time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// Memory.

QWICK_DEVICE std::byte* shared_memory() {
  extern __shared__ __align__(1024) std::byte memory[];
  return memory;
}
QWICK_DEVICE Word shared_address(const void* pointer) { return static_cast<Word>(__cvta_generic_to_shared(pointer)); }

template <class T>
QWICK_DEVICE T atomic_add(T* to, T value) {
  return atomicAdd(to, value);
}
// These add without waiting for the old values. Each address has one writer, so the sum is deterministic.
QWICK_DEVICE void add_in_memory(float* to, float value) {
  asm volatile("red.global.add.f32 [%0], %1;" ::"l"(to), "f"(value) : "memory");
}
QWICK_DEVICE void add_in_memory(float* to, FloatPair pair) {
#if __CUDA_ARCH__ >= 900
  asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(to), "f"(pair.at[0]), "f"(pair.at[1]) : "memory");
#else
  add_in_memory(to, pair.at[0]);
  add_in_memory(to + 1, pair.at[1]);
#endif
}
QWICK_DEVICE void fence_for_other_blocks() { __threadfence(); }

// These load constants that are read only once, and that should not evict anything from the L1 cache.
QWICK_DEVICE void stream(const std::byte* from, std::uint16_t& to) {
  asm("ld.global.nc.L1::no_allocate.u16 %0, [%1];" : "=h"(to) : "l"(from));
}
QWICK_DEVICE void stream(const std::byte* from, Word& to) {
  asm("ld.global.nc.L1::no_allocate.u32 %0, [%1];" : "=r"(to) : "l"(from));
}
QWICK_DEVICE void stream(const std::byte* from, WordPair& to) {
  asm("ld.global.nc.L1::no_allocate.v2.u32 {%0, %1}, [%2];" : "=r"(to.at[0]), "=r"(to.at[1]) : "l"(from));
}
QWICK_DEVICE void stream(const std::byte* from, Words& to) {
  asm("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
      : "=r"(to.at[0]), "=r"(to.at[1]), "=r"(to.at[2]), "=r"(to.at[3])
      : "l"(from));
}

QWICK_DEVICE void prefetch_line(const void* from) { asm volatile("prefetch.global.L1 [%0];" ::"l"(from)); }
// Prefetches into the L2 cache. Both arguments must be multiples of 16.
QWICK_DEVICE void prefetch_run([[maybe_unused]] const void* from, [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
#endif
}

// Starts an asynchronous copy of 16 bytes to shared memory. If `is_wanted` is false, it writes zeros instead.
QWICK_DEVICE void start_copy(void* to, const void* from, bool is_wanted = true) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(is_wanted ? 16 : 0)
               : "memory");
}
QWICK_DEVICE void close_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int kLeftRunning>
QWICK_DEVICE void finish_copy_groups() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kLeftRunning) : "memory");
}

// Arithmetic.

// Each nibble of the selector picks a byte of `low` (0 to 3) or `high`, or with 8 added, eight copies of its top bit.
QWICK_DEVICE Word permute_bytes(Word low, Word high, Word selector) {
  Word result;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(selector));
  return result;
}
// Makes the compiler keep a constant in a register. It would otherwise load it afresh for each use.
QWICK_DEVICE Word in_register(Word constant) { return constant + threadIdx.z; }
QWICK_DEVICE Word bits_of(float value) { return __float_as_uint(value); }
QWICK_DEVICE float float_of(Word bits) { return __uint_as_float(bits); }

// Values beyond the range of a half become infinite, so that none is ever changed unnoticed.
QWICK_DEVICE Word to_halves(float first, float second) {
  Word result;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(second), "f"(first));
  return result;
}
QWICK_DEVICE float from_half(Half bits) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(bits));
  return result;
}
QWICK_DEVICE Word repeat_half(Word halves, int which) {
  Word result;
  if (which == 0) {
    asm("{ .reg .f16 a, b; mov.b32 {a, b}, %1; mov.b32 %0, {a, a}; }" : "=r"(result) : "r"(halves));
  } else {
    asm("{ .reg .f16 a, b; mov.b32 {a, b}, %1; mov.b32 %0, {b, b}; }" : "=r"(result) : "r"(halves));
  }
  return result;
}
QWICK_DEVICE Word subtract_halves(Word a, Word b) {
  Word result;
  asm("sub.rn.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
  return result;
}
QWICK_DEVICE Word multiply_halves(Word a, Word b) {
  Word result;
  asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
  return result;
}
QWICK_DEVICE Word multiply_add_halves(Word a, Word b, Word c) {
  Word result;
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  return result;
}

// These approximations are off by at most two units in the last place.
QWICK_DEVICE float fast_exp2(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}
QWICK_DEVICE float fast_reciprocal(float x) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}
QWICK_DEVICE float fast_inverse_root(float x) { return rsqrtf(x); }

// Tensor cores. words.h has the layouts.

QWICK_DEVICE void multiply_fragments(const Fragment& a, const Words& b, float (&sums)[4]) {
  QWICK_UNROLL
  for (int w = 0; w < 4; w += 2) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a.upper.at[w]), "r"(a.lower.at[w]), "r"(a.upper.at[w + 1]), "r"(a.lower.at[w + 1]), "r"(b.at[w]),
          "r"(b.at[w + 1]));
  }
}

// Loads a second operand from shared memory. Lane 8w + r points at the eight columns of row r that word w is made of.
QWICK_DEVICE Words load_fragment(const std::byte* eight_columns) {
  Words b;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(b.at[0]), "=r"(b.at[1]), "=r"(b.at[2]), "=r"(b.at[3])
               : "r"(shared_address(eight_columns))
               : "memory");
  return b;
}

// Launching.

template <class Arguments, void (*kBody)(const Arguments&, const ClockSwitch&), int kMostThreads, int kLeastBlocks>
__global__ __launch_bounds__(kMostThreads, kLeastBlocks) void enter(const __grid_constant__ Arguments arguments,
                                                                    const __grid_constant__ ClockSwitch clocks) {
  kBody(arguments, clocks);
}

// kMostThreads and kLeastBlocks are the launch bounds, which limit the registers of a thread.
template <class Arguments, void (*kBody)(const Arguments&, const ClockSwitch&), int kMostThreads, int kLeastBlocks = 1>
Kernel<Arguments> kernel_of() {
  return {reinterpret_cast<const void*>(&enter<Arguments, kBody, kMostThreads, kLeastBlocks>)};
}

}  // namespace qwick::cuda

#endif
