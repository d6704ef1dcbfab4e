#include "backends/cuda/kernels/indexer.h"
#include "backends/cuda/kernels/recent.cuh"

namespace qwick::cuda {
namespace {

QWICK_DEVICE Half* key_of(const IndexArguments& a, const RowPlace& place, int group) {
  const int token = group * a.shape.block_tokens, page = a.pool[place.sequence.pages + token / kPageKeys];
  return row_of(reinterpret_cast<Half*>(a.keys.first + page * a.keys.stride), token % kPageKeys / a.shape.block_tokens,
                a.dim);
}

// Returns one element of a head that has been weighted by its norm and rotated.
QWICK_DEVICE float turned(const float* head, const HeadNorm& norm, const float* rotation, int pairs, int i) {
  const float own = head[i] * norm.weight[i];
  if (i >= 2 * pairs) return own;
  const int pair = i < pairs ? i : i - pairs, partner = i < pairs ? i + pairs : pair;
  return fmaf(own, rotation[pair],
              (i < pairs ? -1 : 1) * head[partner] * norm.weight[partner] * rotation[pairs + pair]);
}

// Returns how many groups a row chooses among, or 0 if it takes them all.
QWICK_DEVICE int candidates_of(const IndexArguments& a, const RowPlace& place) {
  const int groups = (place.token + 1) / a.shape.block_tokens;
  return groups > a.shape.blocks ? groups : 0;
}

QWICK_DEVICE void append_key(const IndexArguments& a, const ClockSwitch& clocks) {
  const RowPlace place(a.places, block_x());
  const int first = place.token + 1 - a.shape.block_tokens;
  begin_kernel(clocks);
  if ((place.token + 1) % a.shape.block_tokens != 0) return;
  float* mean = shared_as<float>() + kIndexThreads;
  float squares = 0;
  for (int i = thread_index(); i < a.dim; i += block_threads()) {
    float sum = 0;
    for (int token = first; token <= place.token; ++token) sum += place.values_of(token, a.k, a.dim, a.ring)[i];
    mean[i] = sum * fast_reciprocal(static_cast<float>(a.shape.block_tokens));
    squares = fmaf(mean[i], mean[i], squares);
  }
  const float factor = rms_factor(sum_of_block(squares), a.dim, a.k_norm.epsilon);
  const float* rotation = place.values_of(first, a.rotations, 2 * a.pairs, a.ring, a.dim);
  Half* key = key_of(a, place, first / a.shape.block_tokens);
  for (int i = thread_index(); i < a.dim; i += block_threads())
    key[i] = to_cached_half(factor * turned(mean, a.k_norm, rotation, a.pairs, i), a.has_overflowed);
}

QWICK_DEVICE void score_groups(const IndexArguments& a, const ClockSwitch& clocks) {
  const int row = a.first_row + block_x(), first = block_y() * kGroupsEach;
  const RowPlace place(a.places, row);
  const int end = smaller(candidates_of(a, place), first + kGroupsEach);
  begin_kernel(clocks);
  if (first >= end) return;
  float* queries = shared_as<float>();
  for (int head = warp(); head < a.heads; head += block_warps()) {
    const float* query = row_of(a.q, row * a.heads + head, a.dim);
    float squares = 0;
    for (int i = lane(); i < a.dim; i += kWarpThreads) squares = fmaf(query[i], query[i], squares);
    const float factor = rms_factor(sum_of_lanes(squares), a.dim, a.q_norm.epsilon);
    for (int i = lane(); i < a.dim; i += kWarpThreads) {
      queries[head * a.dim + i] = factor * turned(query, a.q_norm, row_of(a.rotations, row, 2 * a.pairs), a.pairs, i);
    }
  }
  sync_block();
  for (int group = first + warp(); group < end; group += block_warps()) {
    const Half* key = key_of(a, place, group);
    float score = 0;
    for (int head = 0; head < a.heads; ++head) {
      float sum = 0;
      for (int i = lane(); i < a.dim; i += kWarpThreads) sum = fmaf(queries[head * a.dim + i], from_half(key[i]), sum);
      score += fmaxf(sum_of_lanes(sum), 0);
    }
    if (lane() == 0) row_of(a.scores, block_x(), a.score_stride)[group] = score;
  }
}

// The lowest score that is chosen, and how many groups with just that score are.
struct Cutoff {
  Word bits;
  int ties;
};

// Scores are not negative, so they sort as their bits do. The cutoff is found a byte at a time, by counting.
QWICK_DEVICE Cutoff find_cutoff(const float* scores, int groups, int wanted) {
  static_assert(kIndexThreads == 256);
  int* counts = shared_as<int>();
  Word lowest = 0;
  for (int shift = 24; shift >= 0; shift -= 8) {
    counts[thread_index()] = 0;
    sync_block();
    for (int group = thread_index(); group < groups; group += block_threads()) {
      const Word bytes = bits_of(scores[group]) >> shift;
      if (bytes >> 8 == lowest) atomic_add(counts + (bytes & 255), 1);
    }
    sync_block();
    int byte = 255;
    for (; counts[byte] < wanted; --byte) wanted -= counts[byte];
    lowest = lowest << 8 | byte;
    sync_block();
  }
  return {lowest, wanted};
}

QWICK_DEVICE void choose_groups(const IndexArguments& a, const ClockSwitch& clocks) {
  const int row = a.first_row + block_x(), groups = candidates_of(a, RowPlace(a.places, row));
  const float* scores = row_of(a.scores, block_x(), a.score_stride);
  float* chosen = row_of(a.chosen, row, a.shape.blocks + 1);
  begin_kernel(clocks);
  if (groups == 0) {
    for (int i = thread_index(); i <= a.shape.blocks; i += block_threads()) chosen[i] = static_cast<float>(i);
    return;
  }
  const Cutoff cutoff = find_cutoff(scores, groups, a.shape.blocks);

  // Each thread takes a run of groups, and counts what the threads before it have found to know its place in the list.
  const int each = divide_up(groups, kIndexThreads), first = thread_index() * each, end = smaller(groups, first + each);
  int *higher = shared_as<int>(), *equal = higher + kIndexThreads;
  higher[thread_index()] = equal[thread_index()] = 0;
  for (int group = first; group < end; ++group) {
    higher[thread_index()] += bits_of(scores[group]) > cutoff.bits ? 1 : 0;
    equal[thread_index()] += bits_of(scores[group]) == cutoff.bits ? 1 : 0;
  }
  sync_block();
  int next = 0, ties = 0;
  for (int i = 0; i < thread_index() && first < end; ++i) {
    next += higher[i];
    ties += equal[i];
  }
  next += smaller(ties, cutoff.ties);
  for (int group = first; group < end; ++group) {
    const Word bits = bits_of(scores[group]);
    if (bits > cutoff.bits || (bits == cutoff.bits && ties++ < cutoff.ties)) chosen[next++] = static_cast<float>(group);
  }
  if (thread_index() == 0) chosen[a.shape.blocks] = static_cast<float>(groups);
}

}  // namespace

IndexKernels index_kernels() {
  return {kernel_of<IndexArguments, append_key, kIndexThreads>(),
          kernel_of<IndexArguments, score_groups, kIndexThreads>(),
          kernel_of<IndexArguments, choose_groups, kIndexThreads>()};
}

}  // namespace qwick::cuda
