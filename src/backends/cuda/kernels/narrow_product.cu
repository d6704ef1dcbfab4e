#include "backends/cuda/kernels/product_input.cuh"

// With few tokens, the time goes into reading weights. Each warp streams a slice of one tile from memory straight to
// the tensor cores, and the block adds up the slices in order.
namespace qwick::cuda {
namespace {

// A warp's share of a job.
struct Slice {
  const DeviceMatrix* matrix;
  const std::byte* tile;
  int format;
  int begin, end;  // in blocks
  bool is_gate;
};

QWICK_DEVICE int matrices_of(const ProductArguments& a) { return a.epilogue == Epilogue::kGate ? 2 : 1; }

QWICK_DEVICE Slice find_slice(const ProductArguments& a, const Job& job) {
  const int slice = warp() % a.slices, unit = warp() / a.slices;
  const bool is_gate = unit % matrices_of(a) == 1;
  const DeviceMatrix& matrix = *(is_gate ? job.gate : job.weight);
  const int tile = job.block * a.block_tiles + unit / matrices_of(a);
  const int blocks = tile * kTileRows < matrix.rows ? matrix.columns / kBlockColumns : 0;
  const auto start_of = [&](int index) {
    return smaller(blocks, divide_up(blocks, kSliceBlocks) * index / a.slices * kSliceBlocks);
  };
  return {&matrix, tile_of(matrix, blocks > 0 ? tile : 0), matrix.format, start_of(slice), start_of(slice + 1),
          is_gate};
}

QWICK_DEVICE bool has_work(const ProductArguments& a, const Job& job) {
  return job.tokens > 0 && job.block * a.block_tiles * kTileRows < job.weight->rows;
}

// Prefetches what does not depend on the previous kernel, while that kernel is still running.
QWICK_DEVICE void prefetch_constants(const ProductArguments& a, const Job& job, const Slice& slice) {
  const DeviceMatrix& matrix = *slice.matrix;
  if (const int bytes = smaller(a.prefetch_bytes, (slice.end - slice.begin) * matrix.block_bytes);
      lane() == 0 && bytes > 0) {
    prefetch_run(slice.tile + block_offset(slice.begin, slice.format, matrix.block_bytes, matrix.header_bytes), bytes);
  }
  if (a.input.norm != nullptr) prefetch(a.input.norm, 4 * matrix.columns);
  if (job.weight->column_scales != nullptr) prefetch(job.weight->column_scales, 4 * matrix.columns);
  if (job.gate->column_scales != job.weight->column_scales && job.gate->column_scales != nullptr) {
    prefetch(job.gate->column_scales, 4 * matrix.columns);
  }
}

// Finds the block's job as early as it can be known. An earlier layer may have left its groups in this multiprocessor's
// cache, so an early read must go past that.
QWICK_DEVICE Job find_job_early(const ProductArguments& a, int block_tokens) {
  if (!a.knows_groups) return find_job(a, block_x(), block_y(), block_tokens);
  const volatile ExpertGroup& group = a.experts.groups[block_y()];
  return job_of_group(a, {group.expert, group.first, group.count}, block_x());
}

// Stages each token's input as the weight needs it, and then the same for the gate. The norm uses `scratch`.
QWICK_DEVICE void stage_inputs(const ProductArguments& a, const Job& job, float* gains, float* scratch, Half* staged) {
  const int columns = job.weight->columns, stride = staged_stride(columns),
            scratch_stride = norm_shared_bytes(columns) / 4;
  const bool is_normed = a.input.norm != nullptr, shares_input = takes_the_same_input(*job.weight, *job.gate);
  if (is_normed) {
    for (int token = 0; token < job.tokens; ++token) {
      sum_squares(a.input, input_row(a, job.first_token + token), scratch + token * scratch_stride);
    }
    sync_block();
  }
  QWICK_NO_UNROLL
  for (int token = 0; token < job.tokens; ++token) {
    const float factor = is_normed ? norm_factor(a.input, scratch + token * scratch_stride) : 1;
    const auto write = [&](const EightFloats& inputs, int column) {
      const Words for_weight = input_for(*job.weight, inputs, column);
      if (column < columns) store(staged + token * stride + column, for_weight);
      if (a.epilogue != Epilogue::kGate) return;
      const Words for_gate = shares_input ? for_weight : input_for(*job.gate, inputs, column);
      if (column < columns) store(staged + (job.tokens + token) * stride + column, for_gate);
    };
    const float gain = convert_row(a.input, input_row(a, job.first_token + token), columns, factor, write);
    if (thread_index() == 0) gains[token] = gain;
  }
}

// Calls multiply(weights, column) for each block in order. Several are loaded before the first is used.
template <int kTogether, class Multiply>
QWICK_DEVICE void for_each_block(const Slice& slice, const Multiply& multiply) {
  with_format(slice.format, [&](auto tag) {
    constexpr Format kFormat = decltype(tag)::kFormat;
    int first = slice.begin;
    QWICK_NO_UNROLL
    for (; first + kTogether <= slice.end; first += kTogether) {
      PackedBlock<kFormat> blocks[kTogether];
      QWICK_UNROLL
      for (int i = 0; i < kTogether; ++i) blocks[i] = load_block<kFormat>(slice.tile, first, i);
      QWICK_UNROLL
      for (int i = 0; i < kTogether; ++i) multiply(blocks[i].decode(), (first + i) * kBlockColumns);
    }
    QWICK_NO_UNROLL
    for (; first < slice.end; ++first) multiply(load_block<kFormat>(slice.tile, first).decode(), first * kBlockColumns);
  });
}

// `sums` is [warp][token][row of the tile], and `gains` has the job's tokens.
QWICK_DEVICE void write_results(const ProductArguments& a, const Job& job, const float* sums, const float* gains) {
  const ProductPart& part = *job.part;
  const int tiles = a.block_tiles, warp_floats = job.tokens * kTileRows, rows = job.weight->rows;
  for (int index = thread_index(); index < tiles * warp_floats; index += block_threads()) {
    const int tile = index / warp_floats, place = index % warp_floats, token = place / kTileRows;
    const int row = (job.block * tiles + tile) * kTileRows + place % kTileRows;
    if (row >= rows) continue;
    const auto total = [&](int unit, const DeviceMatrix* matrix) {
      float sum = 0;
      for (int slice = 0; slice < a.slices; ++slice) sum += sums[(unit * a.slices + slice) * warp_floats + place];
      return sum * (matrix->gain * gains[token]);
    };
    float* out = row_of(part.out, job.first_token + token, part.out_stride) + row;
    if (a.epilogue == Epilogue::kGate) {
      *out = total(2 * tile, job.weight) * silu(total(2 * tile + 1, job.gate));
    } else if (a.epilogue == Epilogue::kAdd) {
      add_in_memory(out, total(tile, job.weight) + (part.bias != nullptr ? part.bias[row] : 0));
    } else {
      *out = total(tile, job.weight) + (part.bias != nullptr ? part.bias[row] : 0);
    }
  }
}

// Returns the value unchanged, and hides from the compiler what it is made of. The compiler would otherwise hold its
// parts in registers, of which the staged kernel has none to spare.
QWICK_DEVICE int opaque(int value) { return static_cast<int>(shuffle(value, lane())); }

template <Narrow kKind>
QWICK_DEVICE void multiply(const ProductArguments& a, const ClockSwitch& clocks) {
  constexpr int kTokens = narrow_tokens(kKind), kTokenTiles = kTokens / 8;
  constexpr int kGainBytes = kKind == Narrow::kStaged ? kStagedGainBytes : 0;
  const bool waits_for_groups = a.experts.groups != nullptr && !a.knows_groups;
  if (waits_for_groups) begin_kernel(clocks);
  const Job job = find_job_early(a, kTokens);
  if (has_work(a, job)) prefetch_constants(a, job, find_slice(a, job));
  if (!waits_for_groups) begin_kernel(clocks);
  if (!has_work(a, job)) return;

  const int g = fragment_row(), t = fragment_quarter();
  float sums[kTokenTiles][4] = {};
  if constexpr (kKind == Narrow::kStaged) {
    // Shared memory holds the gains, the warps' sums, the norm's scratch, and then the inputs.
    const int columns = job.weight->columns, scratch = kGainBytes + narrow_sums_bytes(block_warps(), job.tokens);
    const int start = scratch + job.tokens * norm_shared_bytes(columns);
    stage_inputs(a, job, shared_as<float>(), shared_as<float>(scratch), shared_as<Half>(start));
    const Slice slice = find_slice(a, job);
    const int token = (slice.is_gate ? job.tokens : 0) + smaller(g, job.tokens - 1);
    int next = opaque(start + 2 * (token * staged_stride(columns) + slice.begin * kBlockColumns + 8 * t));
    for_each_block<kSliceBlocks>(slice, [&](const Fragment& weights, int /*column*/) {
      multiply_fragments(weights, *shared_as<Words>(next), sums[0]);
      next += 2 * kBlockColumns;
    });
  } else {
    const Slice slice = find_slice(a, job);
    const Half* inputs[kTokenTiles];
    QWICK_UNROLL
    for (int n = 0; n < kTokenTiles; ++n) {
      // A token beyond the job's reads the last one's input, and its results are dropped.
      const int row = job.first_token + smaller(8 * n + g, job.tokens - 1);
      inputs[n] = row_of(slice.is_gate ? a.gate_halves : job.part->halves, row, a.input.width) + 8 * t;
    }
    for_each_block<2 * kSliceBlocks / kTokenTiles>(slice, [&](const Fragment& weights, int column) {
      QWICK_UNROLL
      for (int n = 0; n < kTokenTiles; ++n) multiply_fragments(weights, load<Words>(inputs[n] + column), sums[n]);
    });
  }

  // The job is found again, since there are few registers to keep it in.
  const Job again = find_job(a, block_x(), block_y(), kTokens);
  float* all_sums = shared_as<float>(kGainBytes);
  float* own_sums = all_sums + opaque(thread_index()) / kWarpThreads * again.tokens * kTileRows;
  QWICK_UNROLL
  for (int i = 0; i < 2 * kTokenTiles; ++i) {
    const int token = i / 2 * 8 + 2 * t + i % 2;
    const FloatPair rows = {{sums[i / 2][i % 2], sums[i / 2][2 + i % 2]}};
    if (token < again.tokens) store(own_sums + token * kTileRows + 2 * g, rows);
  }
  sync_block();
  write_results(a, again, all_sums, kKind == Narrow::kStaged ? shared_as<float>() : a.gains + again.first_token);
}

}  // namespace

Kernel<ProductArguments> narrow_product_kernel(Narrow kind) {
  constexpr int kThreads = kMostNarrowWarps * kWarpThreads;
  if (kind == Narrow::kStaged) return kernel_of<ProductArguments, multiply<Narrow::kStaged>, kThreads, 2>();
  if (kind == Narrow::kSmall) return kernel_of<ProductArguments, multiply<Narrow::kSmall>, kThreads>();
  return kernel_of<ProductArguments, multiply<Narrow::kLarge>, kThreads>();
}

}  // namespace qwick::cuda
