#pragma once

#include "backends/cuda/kernels/attention.h"
#include "backends/cuda/kernels/common.cuh"

// What a warp does with one head, and with one page.
namespace qwick::cuda {

// One head's values in registers, before they go to the cache or the tensor cores. Lane l holds elements l, l + 32 and
// so on.
template <int kSize>
struct HeadValues {
  static constexpr int kEach = kSize / kWarpThreads;
  float at[kEach];

  static QWICK_DEVICE int element(int i) { return i * kWarpThreads + lane(); }

  static QWICK_DEVICE HeadValues plain(const float* from) {
    HeadValues values;
    QWICK_UNROLL
    for (int i = 0; i < kEach; ++i) values.at[i] = from[element(i)];
    return values;
  }

  static QWICK_DEVICE HeadValues rotated(const AttentionArguments& a, const float* from, const HeadNorm& norm,
                                         int row) {
    const float* rotation = row_of(a.rotations, row, 2 * a.pairs);
    const auto weighted = [&](int index) { return from[index] * (norm.weight != nullptr ? norm.weight[index] : 1); };
    HeadValues values;
    float squares = 0;
    QWICK_UNROLL
    for (int i = 0; i < kEach; ++i) {
      // Every load is made whether it is needed or not, so that none waits for a branch.
      const int index = element(i);
      const bool turns = index < 2 * a.pairs, is_first = index < a.pairs;
      const int pair = !turns ? 0 : is_first ? index : index - a.pairs;
      const float own = weighted(index), other = weighted(is_first ? pair + a.pairs : pair);
      const float turned = fmaf(own, rotation[pair], (is_first ? -other : other) * rotation[a.pairs + pair]);
      values.at[i] = turns ? turned : own;
      squares = fmaf(from[index], from[index], squares);
    }
    if (norm.weight == nullptr) return values;
    const float factor = rms_factor(sum_of_lanes(squares), kSize, norm.epsilon);
    QWICK_UNROLL
    for (float& value : values.at) value *= factor;
    return values;
  }

  template <class OffsetOf>
  QWICK_DEVICE void write(const AttentionArguments& a, Half* to, const OffsetOf& offset_of) const {
    QWICK_UNROLL
    for (int i = 0; i < kEach; ++i) to[offset_of(element(i))] = to_cached_half(at[i], a.has_overflowed);
  }
};

template <int kSize>
QWICK_DEVICE std::byte* page_part(const AttentionArguments& a, int page, int kv_head) {
  return a.pages.first + page * a.pages.stride + kv_head * page_part_bytes(kSize);
}

template <int kSize>
QWICK_DEVICE void append_head(const AttentionArguments& a, int row, int kv_head, bool is_value) {
  const int page_offset = a.rows[row].page_offset;
  auto* keys = reinterpret_cast<Half*>(page_part<kSize>(a, a.rows[row].page, kv_head));
  const size_t start = (static_cast<size_t>(row) * a.kv_heads + kv_head) * kSize;
  if (is_value) {
    HeadValues<kSize>::plain(a.v + start).write(a, keys + kPageKeys * kSize, [&](int i) {
      return fragment_index(i, page_offset, kPageKeys);
    });
  } else {
    HeadValues<kSize>::rotated(a, a.k + start, a.k_norm, row).write(a, keys, [&](int i) {
      return fragment_index(page_offset, i, kSize);
    });
  }
}

QWICK_DEVICE const float* raw_query(const AttentionArguments& a, int row, int head) {
  return a.q + (static_cast<size_t>(row) * a.heads + head) * a.query_stride;
}

template <int kSize>
QWICK_DEVICE void prepare_query(const AttentionArguments& a, int row, int head, Half* to) {
  HeadValues<kSize>::rotated(a, raw_query(a, row, head), a.q_norm, row).write(a, to, [](int i) {
    return transposed_column(i);
  });
}

// A query's row in the step, its head, and the last key that it may see.
struct Query {
  int row, head, last_key;
};
QWICK_DEVICE int queries_of(const AttentionArguments& a, const StepSequence& sequence) {
  return sequence.rows * (a.heads / a.kv_heads);
}
// An index beyond the sequence's queries is clamped to its last query.
QWICK_DEVICE Query find_query(const AttentionArguments& a, const StepSequence& sequence, int kv_head, int index) {
  const int group = a.heads / a.kv_heads;
  index = smaller(index, queries_of(a, sequence) - 1);
  return {sequence.first_row + index / group, kv_head * group + index % group,
          larger(sequence.past + index / group, a.fewest_keys - 1)};
}

// The packets are eight columns apart. All gates are read first, so that no load waits for a store.
template <int kSize, int kWidth, int kCount>
QWICK_DEVICE void write_output(const AttentionArguments& a, const Query& query, int column,
                               Packet<float, kWidth> (&packets)[kCount]) {
  if (a.query_stride > kSize) {
    QWICK_UNROLL
    for (int n = 0; n < kCount; ++n) {
      const auto gates = load<Packet<float, kWidth>>(raw_query(a, query.row, query.head) + kSize + column + 8 * n);
      QWICK_UNROLL
      for (int i = 0; i < kWidth; ++i) packets[n].at[i] *= sigmoid(gates.at[i]);
    }
  }
  float* out = a.out + (static_cast<size_t>(query.row) * a.heads + query.head) * kSize + column;
  QWICK_UNROLL
  for (int n = 0; n < kCount; ++n) store(out + 8 * n, packets[n]);
}

// A page gives the tensor cores' operands: 32 columns of eight of its keys, or eight columns of all its values.
template <int kSize>
struct WholePage {
  const std::byte* start;

  QWICK_DEVICE Words keys(int eight, int block) const { return fragment_piece(start, eight * (kSize / 32) + block); }
  QWICK_DEVICE Words values(int tile) const { return fragment_piece(start, kSize / 8 + tile); }
};

// This stands for a page of 32 tokens from anywhere in the cache, of which each lane loads its own.
template <int kSize>
class GatheredPage {
 public:
  // `token_at(i)` gives the page's tokens, in pairs of neighbours, and `start_of(token)` the page that holds one.
  template <class TokenAt, class StartOf>
  QWICK_DEVICE GatheredPage(const TokenAt& token_at, const StartOf& start_of) {
    QWICK_UNROLL
    for (int n = 0; n < 4; ++n) {
      const int key = token_at(8 * n + fragment_row()), value = token_at(8 * n + 2 * fragment_quarter()) & ~1;
      keys_[n] = start_of(key) + fragment_index(key % kPageKeys, 0, kSize) + 8 * fragment_quarter();
      values_[n] = start_of(value) + kPageKeys * kSize + fragment_index(fragment_row(), value % kPageKeys, kPageKeys);
    }
  }

  QWICK_DEVICE Words keys(int eight, int block) const { return load<Words>(keys_[eight] + block * kPieceHalves); }
  QWICK_DEVICE Words values(int tile) const {
    Words words;
    QWICK_UNROLL
    for (int w = 0; w < 4; ++w) words.at[w] = load<Word>(values_[w] + tile * kPieceHalves);
    return words;
  }

 private:
  static constexpr int kPieceHalves = 256;
  const Half *keys_[4], *values_[4];
};

// The lowest score is finite, so that a query which has seen no key yet makes no NaN.
inline constexpr float kNoScore = -1e30F;

// The running softmax of 16 queries, for some columns of the values. Index 0 is a lane's upper row and 1 its lower.
template <int kSize, int kColumns = kSize>
struct OnlineSoftmax {
  int first_column = 0;
  float sums[kColumns / 8][4] = {};
  float best[2] = {kNoScore, kNoScore};  // as powers of two
  float total[2] = {};                   // of this lane's keys only

  // `queries(block)` gives a fragment. A row sees the page's keys from `first` to its `last`, which may lie outside it.
  template <class Queries, class Page>
  QWICK_DEVICE void take_page(const Queries& queries, const Page& page, int first, const int (&last)[2]) {
    constexpr int kBlocks = kSize / 32;
    float scores[4][4] = {};
    QWICK_UNROLL
    for (int block = 0; block < kBlocks; ++block) {
      const Fragment query = queries(block);
      QWICK_UNROLL
      for (int n = 0; n < 4; ++n) multiply_fragments(query, page.keys(n, block), scores[n]);
    }

    const float scale = kLog2E / sqrtf(kSize);
    float shrink[2];
    QWICK_UNROLL
    for (int row = 0; row < 2; ++row) {
      float largest = best[row];
      QWICK_UNROLL
      for (int i = 0; i < 8; ++i) {
        const int key = i / 2 * 8 + 2 * fragment_quarter() + i % 2;
        float& score = scores[i / 2][2 * row + i % 2];
        score = key >= first && key <= last[row] ? score * scale : -INFINITY;
        largest = fmaxf(largest, score);
      }
      largest = max_of_lanes<4>(largest);
      shrink[row] = fast_exp2(best[row] - largest);
      best[row] = largest;
      total[row] *= shrink[row];
      QWICK_UNROLL
      for (int i = 0; i < 8; ++i) {
        float& score = scores[i / 2][2 * row + i % 2];
        total[row] += score = fast_exp2(score - largest);
      }
    }

    const Fragment weights = to_fragment(scores);
    // The values are taken in parts, or the compiler would load more at once than there are registers for.
    constexpr int kTiles = kColumns / 8, kPartTiles = kTiles > 16 ? 4 : kTiles;
    QWICK_UNROLL
    for (int part = 0; part < kTiles; part += kPartTiles) {
      if (warp_max(shrink[0] != 1 || shrink[1] != 1) != 0) {
        QWICK_UNROLL
        for (int i = 0; i < 4 * kPartTiles; ++i) sums[part + i / 4][i % 4] *= shrink[i % 4 / 2];
      }
      QWICK_UNROLL
      for (int n = part; n < part + kPartTiles; ++n) {
        multiply_fragments(weights, page.values(first_column / 8 + n), sums[n]);
      }
    }
  }
};

}  // namespace qwick::cuda
