#pragma once

#include "backends/cuda/kernels/step.h"

// One head's part of a page is its keys as [token][dimension] and then its values as [dimension][token], both halves in
// fragment order. The queries that share a head's keys are numbered token by token, and a warp takes 16 of them.
namespace qwick::cuda {

inline constexpr int kPageKeys = 32, kWarpQueries = 16;
constexpr int page_part_bytes(int head_dim) { return 2 * kPageKeys * head_dim * 2; }

QWICK_BEGIN_ARGUMENTS
struct RotationArguments {
  const StepRow* rows;
  const float* frequencies;
  const std::uint8_t* axes;
  float* rotations;  // each row's cosines, then its sines
  int pairs;
  float magnitude;
};

struct HeadNorm {
  const float* weight;  // or null
  float epsilon;
  int unused;
};

// See MixerShapes::Indexer.
struct SparseShape {
  int block_tokens, blocks;

  constexpr int visible(int tokens) const {
    const int most = blocks * block_tokens + tokens % block_tokens;
    return tokens < most ? tokens : most;
  }
};

struct AttentionArguments {
  const StepRow* rows;
  const SequencePart* parts;  // of queries
  const int* pool;
  CacheView pages;
  const float *q, *k, *v, *rotations;
  HeadNorm q_norm, k_norm;
  float* out;
  Half* queries;    // long sequences: normed and rotated, in the order of transposed_column(); null if none are wanted
  float* partials;  // short sequences: what each split has found
  int* counters;
  int* has_overflowed;
  const float* chosen_blocks;
  SparseShape sparse;
  int heads, kv_heads, query_stride, pairs;
  int first_key;     // the first key that a query sees
  int appends;       // whether the kernel must also append the new keys and values
  int part_queries;  // the most queries in a part, for the short kernel
  int fewest_keys;   // a query sees at least this many keys, whatever its position
};
QWICK_END_ARGUMENTS

// The grid has a block of one warp for each row.
Kernel<RotationArguments> rotation_kernel();

struct AttentionKernels {
  // The grid is (rows, blocks of heads), with a warp for each head of keys, values and queries.
  Kernel<AttentionArguments> append;
  // The grid is (parts, key heads, splits). Two warps take each page of a span, for half of the values each, and split
  // s takes every span whose number is s modulo kMostSplits. So a query's sums do not depend on what else is in the
  // step.
  Kernel<AttentionArguments> attend_short;
  // This is the same in half of a multiprocessor's registers if the head's size allows, so that it can start beside the
  // kernel before it.
  Kernel<AttentionArguments> attend_short_small;
  // This is the same for chosen blocks. A part has the queries of one row, and the keys must have been appended.
  Kernel<AttentionArguments> attend_sparse;
  // The grid is (key heads, parts).
  Kernel<AttentionArguments> attend_long;
};
// The entries are null for a size that has no kernels.
AttentionKernels attention_kernels(int head_dim);

inline constexpr int kAppendWarps = 8, kSpanPages = 4, kLongWarps = 8, kLongStages = 3, kMostSplits = 64;
inline constexpr int kShortThreads = 2 * kSpanPages * kWarpThreads;
// A partial result holds a query's sums, then its largest score and its total weight, and then padding for alignment.
constexpr int partial_floats(int head_dim) { return head_dim + 4; }
constexpr int short_query_stride(int head_dim) { return head_dim | 32; }
constexpr int short_attention_shared_bytes(int head_dim, int part_queries) {
  return part_queries * (2 * short_query_stride(head_dim) + kSpanPages * 4 * partial_floats(head_dim));
}

}  // namespace qwick::cuda
