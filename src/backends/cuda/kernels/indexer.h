#pragma once

#include "backends/cuda/kernels/attention.h"

// The indexer of sparse attention. To keep them apart from CUDA's blocks, its blocks of tokens are called groups here.
namespace qwick::cuda {

inline constexpr int kIndexThreads = 256, kGroupsEach = 256;

QWICK_BEGIN_ARGUMENTS
struct IndexArguments {
  RowPlaces places;
  const int* pool;
  CacheView keys;  // of the pages
  RingView ring;
  const float *q, *k, *rotations;
  HeadNorm q_norm, k_norm;
  float* scores;  // [row from first_row on][score_stride]
  float* chosen;
  int* has_overflowed;
  SparseShape shape;
  int heads, dim, pairs;
  int first_row, score_stride;
  int unused;
};
QWICK_END_ARGUMENTS

struct IndexKernels {
  Kernel<IndexArguments> append;  // The grid is (rows).
  Kernel<IndexArguments> score;   // The grid is (rows from first_row on, runs of kGroupsEach groups).
  Kernel<IndexArguments> choose;  // The grid is (rows from first_row on).
};
IndexKernels index_kernels();

// This is enough for each of them.
constexpr int index_shared_bytes(int heads, int dim) { return 4 * (heads * dim + 2 * kIndexThreads); }

}  // namespace qwick::cuda
