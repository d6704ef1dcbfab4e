#pragma once

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/product.h"

// These functions multiply a tile's two fragments by a stage's input: 128 tokens of 64 halves, in which the sixteen
// bytes at place c of token r lie at c ^ r % 8. On Hopper four warps do this together and asynchronously. Elsewhere
// each warp does it synchronously.
namespace qwick::cuda {

using WideSums = float[kWideTokens / 8][4];

QWICK_DEVICE int swizzled_place(int token, int place) { return place ^ (token & 7); }

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define QWICK_FOUR_SUMS(n) "+f"(sums[n][0]), "+f"(sums[n][1]), "+f"(sums[n][2]), "+f"(sums[n][3])
#define QWICK_SIXTEEN_SUMS(n) QWICK_FOUR_SUMS(n), QWICK_FOUR_SUMS(n + 1), QWICK_FOUR_SUMS(n + 2), QWICK_FOUR_SUMS(n + 3)
#define QWICK_HALF_THE_SUMS QWICK_SIXTEEN_SUMS(0), QWICK_SIXTEEN_SUMS(4)
#define QWICK_ALL_SUMS QWICK_HALF_THE_SUMS, QWICK_SIXTEEN_SUMS(8), QWICK_SIXTEEN_SUMS(12)
#define QWICK_FACTORS                                                                                       \
  "r"(weights[step / 2].upper.at[step % 2 * 2]), "r"(weights[step / 2].lower.at[step % 2 * 2]),             \
      "r"(weights[step / 2].upper.at[step % 2 * 2 + 1]), "r"(weights[step / 2].lower.at[step % 2 * 2 + 1]), \
      "l"(kLayout | (start + 2 * step))

// An expert often has few tokens. For up to 64, the tensor cores need only half the time.
QWICK_DEVICE void start_wide_product(const Fragment (&weights)[kStageBlocks], const std::byte* inputs, int tokens,
                                     WideSums& sums) {
  // The descriptor selects the 128-byte swizzle, and 1,024 bytes from eight tokens to the next eight. It counts sizes
  // in units of 16 bytes.
  constexpr std::uint64_t kLayout = 1ULL << 62 | 64ULL << 32;
  const Word start = 1 << 16 | (shared_address(inputs) & 0x3FFFF) >> 4;
  if (tokens <= kWideTokens / 2) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    QWICK_UNROLL
    for (int step = 0; step < 2 * kStageBlocks; ++step) {
      asm volatile(
          "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "
          "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, "
          "%23, %24, %25, %26, %27, %28, %29, %30, %31}, {%32, %33, %34, %35}, %36, 1, 1, 1, 0;"
          : QWICK_HALF_THE_SUMS
          : QWICK_FACTORS);
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    return;
  }
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  QWICK_UNROLL
  for (int step = 0; step < 2 * kStageBlocks; ++step) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
        "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, "
        "%23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, "
        "%44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "
        "{%64, %65, %66, %67}, %68, 1, 1, 1, 0;"
        : QWICK_ALL_SUMS
        : QWICK_FACTORS);
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kLeftRunning>
QWICK_DEVICE void finish_wide_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeftRunning) : "memory");
}

// Keeps the compiler from moving a use of the sums across this point.
QWICK_DEVICE void pin(WideSums& sums) { asm volatile("" : QWICK_ALL_SUMS::"memory"); }

// Call this between a thread's copies to shared memory and the barrier after which the tensor cores read them.
QWICK_DEVICE void fence_for_wide_products() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

#else

QWICK_DEVICE void start_wide_product(const Fragment (&weights)[kStageBlocks], const std::byte* inputs, int tokens,
                                     WideSums& sums) {
  const int offset = (lane() & 7) * 128 + 16 * swizzled_place(lane(), lane() >> 3);
  QWICK_UNROLL
  for (int first = 0; first < kWideTokens / 8; first += 4) {
    if (8 * first >= tokens) return;
    QWICK_UNROLL
    for (int i = 0; i < 4 * kStageBlocks; ++i) {
      const int block = i / 4, n = first + i % 4;
      multiply_fragments(weights[block], load_fragment(inputs + (offset ^ 64 * block) + 8 * n * 128), sums[n]);
    }
  }
}

template <int kLeftRunning>
QWICK_DEVICE void finish_wide_products() {}
QWICK_DEVICE void pin(WideSums& /*sums*/) {}
QWICK_DEVICE void fence_for_wide_products() {}

#endif

}  // namespace qwick::cuda
