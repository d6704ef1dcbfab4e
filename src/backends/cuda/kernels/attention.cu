#include "backends/cuda/kernels/attention.cuh"

namespace qwick::cuda {
namespace {

QWICK_DEVICE void compute_rotations(const RotationArguments& a, const ClockSwitch& clocks) {
  begin_kernel(clocks);
  float* out = row_of(a.rotations, block_x(), 2 * a.pairs);
  for (int pair = thread_index(); pair < a.pairs; pair += block_threads()) {
    // The angle is computed in single precision, as it was when the models were trained.
    const float angle = a.frequencies[pair] * static_cast<float>(a.rows[block_x()].position[a.axes[pair]]);
    out[pair] = cosf(angle) * a.magnitude;
    out[a.pairs + pair] = sinf(angle) * a.magnitude;
  }
}

template <int kSize>
QWICK_DEVICE void append(const AttentionArguments& a, const ClockSwitch& clocks) {
  begin_kernel(clocks);
  const int row = block_x(), item = block_y() * block_warps() + warp(), head = item - 2 * a.kv_heads;
  if (head < 0) {
    if (a.appends) append_head<kSize>(a, row, item / 2, item % 2 == 1);
  } else if (head < a.heads && a.queries != nullptr) {
    prepare_query<kSize>(a, row, head, row_of(a.queries, row * a.heads + head, kSize));
  }
}

// Loads a fragment from a lane's two prepared queries. Each pointer is at the lane's own eight halves.
QWICK_DEVICE Fragment query_fragment(const Half* upper, const Half* lower, int block) {
  return {load<Words>(upper + 32 * block), load<Words>(lower + 32 * block)};
}

// Four columns of a query's softmax over some of the keys.
struct Partial {
  Floats sums;
  float best, total;
};

// Merges `count` partial results in order. A partial result that saw no key changes nothing.
template <int kSize>
QWICK_DEVICE Partial merge(const float* partials, int count, int column) {
  constexpr int kTogether = 4, kStride = partial_floats(kSize);
  Partial merged = {{}, kNoScore, 0};
  for (int first = 0; first < count; first += kTogether) {
    QWICK_UNROLL
    for (int i = first; i < first + kTogether; ++i) {
      merged.best = fmaxf(merged.best, partials[smaller(i, count - 1) * kStride + kSize]);
    }
  }
  for (int first = 0; first < count; first += kTogether) {
    QWICK_UNROLL
    for (int i = first; i < first + kTogether; ++i) {
      const float* partial = partials + smaller(i, count - 1) * kStride;
      const auto sums = load<Floats>(partial + column);
      const auto softmax = load<FloatPair>(partial + kSize);
      const float weight = i < count ? fast_exp2(softmax.at[0] - merged.best) : 0;
      merged.total = fmaf(softmax.at[1], weight, merged.total);
      QWICK_UNROLL
      for (int k = 0; k < 4; ++k) merged.sums.at[k] = fmaf(sums.at[k], weight, merged.sums.at[k]);
    }
  }
  return merged;
}

// The work of one thread block of the attention kernel for short sequences, or for one row's chosen blocks.
template <int kSize, bool kIsSparse>
class ShortTask {
 public:
  QWICK_DEVICE explicit ShortTask(const AttentionArguments& arguments)
      : a_(arguments),
        part_(a_.parts[block_x()]),
        queries_(smaller(+kWarpQueries, queries_left())),
        pages_(query(queries_ - 1).last_key / kPageKeys + 1) {}

  QWICK_DEVICE bool has_keys() const { return block_z() < splits(); }

  QWICK_DEVICE void prefetch_constants() const {
    prefetch_page(first_page());
    if (a_.q_norm.weight != nullptr) prefetch(a_.q_norm.weight, 4 * kSize);
    if (a_.k_norm.weight != nullptr) prefetch(a_.k_norm.weight, 4 * kSize);
  }

  // A new token is appended by each block that will read it.
  QWICK_DEVICE void prepare() const {
    const StepSequence& sequence = part_.sequence;
    const int new_heads = a_.appends ? 2 * (query(queries_ - 1).last_key - sequence.past + 1) : 0;
    for (int item = warp(); item < queries_ + new_heads; item += block_warps()) {
      if (const int token = (item - queries_) / 2; item < queries_) {
        prepare_query<kSize>(a_, query(item).row, query(item).head, prepared(item));
      } else if ((sequence.past + token) / (kSpanPages * kPageKeys) % kMostSplits == block_z()) {
        append_head<kSize>(a_, sequence.first_row + token, block_y(), (item - queries_) % 2 == 1);
      }
    }
  }

  QWICK_DEVICE void attend() const {
    const int g = fragment_row(), t = fragment_quarter();
    const Half *upper = prepared(g) + 8 * t, *lower = prepared(g + 8) + 8 * t;
    const auto fragment = [&](int block) { return query_fragment(upper, lower, block); };
    const int last_keys[2] = {query(g).last_key, query(g + 8).last_key};
    OnlineSoftmax<kSize, kSize / 2> attending = {.first_column = warp() / kSpanPages * kSize / 2};
    for (int index = first_page(); index < pages_; index += kMostSplits * kSpanPages) {
      const int start = index * kPageKeys;
      prefetch_page(index + kMostSplits * kSpanPages);
      const int last[2] = {last_keys[0] - start, last_keys[1] - start};
      if constexpr (kIsSparse) {
        const GatheredPage<kSize> gathered(
            [&](int i) { return token_at(smaller(start + i, last_keys[0])); },
            [&](int token) { return reinterpret_cast<const Half*>(page(token / kPageKeys)); });
        attending.take_page(fragment, gathered, a_.first_key - token_at(0) - start, last);
      } else {
        attending.take_page(fragment, WholePage<kSize>{page(index)}, a_.first_key - start, last);
      }
    }

    QWICK_UNROLL
    for (int row = 0; row < 2; ++row) {
      const float total = sum_of_lanes<4>(attending.total[row]);
      if (g + 8 * row >= a_.part_queries) continue;
      float* partial = of_warps(g + 8 * row) + warp() % kSpanPages * kFloats;
      if (warp() < kSpanPages && t == 0) store(partial + kSize, FloatPair{{attending.best[row], total}});
      QWICK_UNROLL
      for (int n = 0; n < kSize / 16; ++n) {
        store(partial + attending.first_column + 8 * n + 2 * t,
              FloatPair{{attending.sums[n][2 * row], attending.sums[n][2 * row + 1]}});
      }
    }
  }

  // Merges the warps' results. The last block to get here also merges the splits' results.
  QWICK_DEVICE void finish() const {
    const int task = block_x() * grid_y() + block_y();
    const auto of_splits = [&](int index) {
      return row_of(a_.partials, task * a_.part_queries + index, grid_z() * kFloats);
    };
    for_each_four([&](int index, int column) {
      const Partial merged = merge<kSize>(of_warps(index), kSpanPages, column);
      if (splits() == 1) return write(index, column, merged);
      float* partial = of_splits(index) + block_z() * kFloats;
      store(partial + column, merged.sums);
      if (column == 0) store(partial + kSize, FloatPair{{merged.best, merged.total}});
    });
    if (splits() == 1 || !arrives_last(a_.counters + task, splits())) return;
    for_each_four(
        [&](int index, int column) { write(index, column, merge<kSize>(of_splits(index), splits(), column)); });
  }

 private:
  static constexpr int kStride = short_query_stride(kSize), kFloats = partial_floats(kSize);

  QWICK_DEVICE int queries_left() const {
    const int group = a_.heads / a_.kv_heads;
    return kIsSparse ? group - part_.first % group : queries_of(a_, part_.sequence) - part_.first;
  }
  // In sparse attention, keys are numbered by their place among the chosen ones.
  QWICK_DEVICE Query query(int index) const {
    Query found = find_query(a_, part_.sequence, block_y(), part_.first + smaller(index, queries_ - 1));
    if (kIsSparse) found.last_key = a_.sparse.visible(found.last_key + 1) - 1;
    return found;
  }
  QWICK_DEVICE int token_at(int place) const {
    const float* blocks = row_of(a_.chosen_blocks, query(0).row, a_.sparse.blocks + 1);
    return static_cast<int>(blocks[place / a_.sparse.block_tokens]) * a_.sparse.block_tokens +
           place % a_.sparse.block_tokens;
  }
  QWICK_DEVICE int splits() const { return smaller(+kMostSplits, divide_up(pages_, kSpanPages)); }
  QWICK_DEVICE int first_page() const { return block_z() * kSpanPages + warp() % kSpanPages; }
  QWICK_DEVICE const std::byte* page(int index) const {
    return page_part<kSize>(a_, a_.pool[part_.sequence.pages + index], block_y());
  }
  QWICK_DEVICE void prefetch_page(int index) const {
    if (!kIsSparse && index < pages_ && warp() < kSpanPages && lane() == 0)
      prefetch_run(page(index), page_part_bytes(kSize));
  }
  QWICK_DEVICE Half* prepared(int index) const { return shared_as<Half>() + smaller(index, queries_ - 1) * kStride; }
  QWICK_DEVICE float* of_warps(int index) const {
    return shared_as<float>(a_.part_queries * 2 * kStride) + index * kSpanPages * kFloats;
  }

  template <class Visit>
  QWICK_DEVICE void for_each_four(const Visit& visit) const {
    for (int at = 4 * thread_index(); at < queries_ * kSize; at += 4 * block_threads()) visit(at / kSize, at % kSize);
  }
  QWICK_DEVICE void write(int index, int column, Partial merged) const {
    QWICK_UNROLL
    for (float& sum : merged.sums.at) sum *= fast_reciprocal(merged.total);
    Floats fours[] = {merged.sums};
    write_output<kSize>(a_, query(index), column, fours);
  }

  const AttentionArguments& a_;
  SequencePart part_;
  int queries_, pages_;
};

template <int kSize, bool kIsSparse>
QWICK_DEVICE void attend_short(const AttentionArguments& a, const ClockSwitch& clocks) {
  const ShortTask<kSize, kIsSparse> task(a);
  task.prefetch_constants();
  begin_kernel(clocks);
  if (!task.has_keys()) return;
  task.prepare();
  sync_block();
  task.attend();
  sync_block();
  // The task is found again, since there are few registers to keep it in.
  ShortTask<kSize, kIsSparse>(a).finish();
}

template <int kSize>
QWICK_DEVICE void attend_long(const AttentionArguments& a, const ClockSwitch& clocks) {
  constexpr int kPageBytes = page_part_bytes(kSize);
  const SequencePart part = a.parts[block_y()];
  const StepSequence& sequence = part.sequence;
  const auto query = [&](int index) { return find_query(a, sequence, block_x(), index); };
  const int own = part.first + warp() * kWarpQueries + fragment_row();
  const int pages = query(part.first + kLongWarps * kWarpQueries - 1).last_key / kPageKeys + 1;
  const auto stage_of = [&](int index) { return shared_memory() + index % kLongStages * kPageBytes; };
  const auto start_loading = [&](int index) {
    if (index < pages) {
      const std::byte* from = page_part<kSize>(a, a.pool[sequence.pages + index], block_x());
      QWICK_UNROLL
      for (int at = 0; at < kPageBytes; at += 16 * kLongWarps * kWarpThreads) {
        start_copy(stage_of(index) + at + 16 * thread_index(), from + at + 16 * thread_index());
      }
    }
    close_copy_group();
  };
  begin_kernel(clocks);
  for (int index = 0; index < kLongStages - 1; ++index) start_loading(index);

  const auto prepared = [&](const Query& q) {
    return row_of(a.queries, q.row * a.heads + q.head, kSize) + 8 * fragment_quarter();
  };
  Fragment fragments[kSize / 32];
  QWICK_UNROLL
  for (int block = 0; block < kSize / 32; ++block) {
    fragments[block] = query_fragment(prepared(query(own)), prepared(query(own + 8)), block);
  }
  const auto fragment = [&](int block) { return fragments[block]; };
  const int last_keys[2] = {query(own).last_key, query(own + 8).last_key};
  OnlineSoftmax<kSize> attending;
  QWICK_NO_UNROLL
  for (int index = 0; index < pages; ++index) {
    finish_copy_groups<kLongStages - 2>();
    sync_block();
    start_loading(index + kLongStages - 1);
    const int start = index * kPageKeys;
    if (static_cast<int>(warp_max(last_keys[1])) < start) continue;
    attending.take_page(fragment, WholePage<kSize>{stage_of(index)}, a.first_key - start,
                        {last_keys[0] - start, last_keys[1] - start});
  }

  // The part is read again, since there are no spare registers to keep it in.
  const SequencePart& again = a.parts[block_y()];
  QWICK_UNROLL
  for (int row = 0; row < 2; ++row) {
    const float factor = fast_reciprocal(sum_of_lanes<4>(attending.total[row]));
    const int index = again.first + warp() * kWarpQueries + fragment_row() + 8 * row;
    if (index >= queries_of(a, again.sequence)) continue;
    const Query done = find_query(a, again.sequence, block_x(), index);
    FloatPair pairs[kSize / 8];
    QWICK_UNROLL
    for (int n = 0; n < kSize / 8; ++n)
      pairs[n] = {{attending.sums[n][2 * row] * factor, attending.sums[n][2 * row + 1] * factor}};
    write_output<kSize>(a, done, 2 * fragment_quarter(), pairs);
  }
}

template <int kSize>
AttentionKernels kernels_for() {
  // Smaller heads take about that few registers anyway, and those of 256 would have to spill some.
  constexpr int kSmallBlocks = kSize == 128 ? 2 : 1;
  return {kernel_of<AttentionArguments, append<kSize>, kAppendWarps * kWarpThreads, 2>(),
          kernel_of<AttentionArguments, attend_short<kSize, false>, kShortThreads>(),
          kernel_of<AttentionArguments, attend_short<kSize, false>, kShortThreads, kSmallBlocks>(),
          kernel_of<AttentionArguments, attend_short<kSize, true>, kShortThreads>(),
          kernel_of<AttentionArguments, attend_long<kSize>, kLongWarps * kWarpThreads>()};
}

}  // namespace

Kernel<RotationArguments> rotation_kernel() { return kernel_of<RotationArguments, compute_rotations, kWarpThreads>(); }

AttentionKernels attention_kernels(int head_dim) {
  switch (head_dim) {
    case 32:
      return kernels_for<32>();
    case 64:
      return kernels_for<64>();
    case 96:
      return kernels_for<96>();
    case 128:
      return kernels_for<128>();
    case 256:
      return kernels_for<256>();
    default:
      return {};
  }
}

}  // namespace qwick::cuda
