#include "backends/cuda/kernels/product.cuh"
#include "backends/cuda/kernels/wide_tensor_cores.cuh"

// With many tokens, the time goes into multiplying. Inputs and packed weights pass through shared memory in stages of
// 64 columns. A warp decodes one of its two tiles into registers while the tensor cores work on the other.
//
// A warp that issues other instructions cannot feed the tensor cores. So each format has a loop of its own, in which
// nearly every address is a pointer plus a constant.
namespace qwick::cuda {
namespace {

constexpr int kMostThreads = 256, kMostWarpTokens = kWideTokens / 4;
constexpr int kWarpCopyBytes = 16 * kWarpThreads, kTokenBytes = 2 * kStageColumns;

// Shows the compiler that a value is the same in the whole warp. What follows from it is then computed once for the
// warp, in registers of its own.
QWICK_DEVICE int uniform(int value) { return static_cast<int>(shuffle(value, 0)); }

// A tile's room in a stage holds the header of its group of blocks, and then two blocks.
template <Format kFormat>
struct StagedTile {
  using Block = PackedBlock<kFormat>;
  static constexpr int kBlocksBytes = kStageBlocks * Block::kBytes, kBytes = Block::kHeaderBytes + kBlocksBytes;
  static constexpr int kGroupStages = group_blocks(kFormat) / kStageBlocks;

  // Both pointers are at this lane's own 16 bytes. If the row ends with half a stage, zeros stand for its second block.
  static QWICK_DEVICE void start_loading(std::byte* room, const std::byte* tile, unsigned round, bool is_whole) {
    const std::byte* from = tile + (round * kBlocksBytes + round / kGroupStages * Block::kHeaderBytes);
    QWICK_UNROLL
    for (int start = 0; start < kBytes; start += kWarpCopyBytes) {
      const int at = start + 16 * lane();
      if (start + kWarpCopyBytes > kBytes && at >= kBytes) continue;
      const int back = start == 0 && at < Block::kHeaderBytes ? round % kGroupStages * kBlocksBytes : 0;
      start_copy(room + start, from + start - back, Block::kHeaderBytes > 0 || is_whole || at < Block::kBytes);
    }
  }

  static QWICK_DEVICE void decode(const std::byte* room, Fragment (&weights)[kStageBlocks]) {
    Block packed[kStageBlocks];
    QWICK_UNROLL
    for (int i = 0; i < kStageBlocks; ++i) {
      packed[i].template load<From::kSharedMemory>(room + Block::kHeaderBytes + i * Block::kBytes, room);
    }
    QWICK_UNROLL
    for (int i = 0; i < kStageBlocks; ++i) weights[i] = packed[i].decode();
  }
};

// What a thread copies. Each pointer is at the thread's first 16 bytes.
struct Sources {
  const std::byte *inputs, *first_tile, *second_tile;
  int input_offset;
  int copied_tokens;  // Whatever stands in for the tokens beyond the job's reaches only their own sums.
  int columns, tokens;
};

QWICK_DEVICE Sources find_sources(const ProductArguments& a, const Job& job) {
  const int warp_tiles = a.epilogue == Epilogue::kGate ? 1 : 2, last_tile = (job.weight->rows - 1) / kTileRows;
  const int tile = (job.block * block_warps() + warp()) * warp_tiles;
  const int warp_tokens = kWideTokens / block_warps();
  const int offset = warp() * warp_tokens * kTokenBytes + 16 * lane();
  return {reinterpret_cast<const std::byte*>(row_of(job.part->halves, job.first_token, kStageColumns)) + offset,
          tile_of(*job.weight, smaller(tile, last_tile)) + 16 * lane(),
          tile_of(*job.gate, smaller(tile + warp_tiles - 1, last_tile)) + 16 * lane(),
          offset,
          uniform(smaller(warp_tokens, job.tokens - warp() * warp_tokens)),
          uniform(job.weight->columns),
          uniform(larger(job.tokens, a.fewest_tokens))};
}

// Shared memory holds each stage's inputs, and then each stage's weights.
template <Format kFormat>
QWICK_DEVICE void sum_products(const ProductArguments& a, const Sources& sources, WideSums& first_sums,
                               WideSums& second_sums) {
  using Tile = StagedTile<kFormat>;
  const int weight_bytes = block_warps() * 2 * Tile::kBytes, rounds = divide_up(sources.columns, kStageColumns);
  const bool is_deep = kMostStages * (kStageInputBytes + weight_bytes) <= a.stage_bytes;
  const int stages = is_deep ? kMostStages : kFewestStages;
  const auto inputs_of = [&](int stage) { return shared_memory() + stage * kStageInputBytes; };
  const auto weights_of = [&, own = stages * kStageInputBytes + warp() * 2 * Tile::kBytes](int stage) {
    return shared_memory() + (own + stage * weight_bytes);
  };
  const std::byte* inputs = sources.inputs;
  const auto start_loading = [&](int round, int stage) {
    if (round < rounds) {
      std::byte* to = inputs_of(stage) + sources.input_offset;
      QWICK_UNROLL
      for (int token = 0; token < kMostWarpTokens; token += kCopiedTokens) {
        if (token >= sources.copied_tokens) break;
        QWICK_UNROLL
        for (int at = token * kTokenBytes; at < (token + kCopiedTokens) * kTokenBytes; at += kWarpCopyBytes) {
          start_copy(to + at, inputs + at);
        }
      }
      inputs += a.rows * kTokenBytes;
      const bool is_whole = (round + 1) * kStageColumns <= sources.columns;
      Tile::start_loading(weights_of(stage) + 16 * lane(), sources.first_tile, round, is_whole);
      Tile::start_loading(weights_of(stage) + 16 * lane() + Tile::kBytes, sources.second_tile, round, is_whole);
    }
    close_copy_group();
  };

  QWICK_NO_UNROLL
  for (int stage = 0; stage < stages - 1; ++stage) start_loading(stage, stage);
  is_deep ? finish_copy_groups<kMostStages - 2>() : finish_copy_groups<kFewestStages - 2>();
  fence_for_wide_products();
  sync_block();
  pin(first_sums);
  pin(second_sums);
  Fragment first_weights[kStageBlocks], second_weights[kStageBlocks];
  QWICK_NO_UNROLL
  for (int round = 0, stage = 0, spent = stages - 1; round < rounds; ++round) {
    Tile::decode(weights_of(stage), first_weights);
    start_wide_product(first_weights, inputs_of(stage), sources.tokens, first_sums);
    finish_wide_products<1>();
    Tile::decode(weights_of(stage) + Tile::kBytes, second_weights);
    start_wide_product(second_weights, inputs_of(stage), sources.tokens, second_sums);

    // After this barrier the next stage has arrived, and nobody needs the last one any more.
    is_deep ? finish_copy_groups<kMostStages - 3>() : finish_copy_groups<kFewestStages - 3>();
    fence_for_wide_products();
    sync_block();
    start_loading(round + stages - 1, spent);
    spent = stage;
    stage = stage + 1 < stages ? stage + 1 : 0;
    finish_wide_products<1>();
  }
  finish_wide_products<0>();
  pin(first_sums);
  pin(second_sums);
}

QWICK_DEVICE void apply_gains(const float* row_gains, float matrix_gain, WideSums& sums) {
  QWICK_UNROLL
  for (int n = 0; n < kWideTokens / 8; ++n) {
    const auto gains = load<FloatPair>(row_gains + 8 * n + 2 * fragment_quarter());
    QWICK_UNROLL
    for (int i = 0; i < 4; ++i) sums[n][i] *= gains.at[i % 2] * matrix_gain;
  }
}

QWICK_DEVICE void write_tile(const Job& job, Epilogue epilogue, int tile, const WideSums& sums) {
  const ProductPart& part = *job.part;
  const int row = tile * kTileRows + 2 * fragment_row(), rows = job.weight->rows, stride = part.out_stride;
  if (row >= rows) return;
  const bool has_second = row + 1 < rows, is_aligned = has_second && stride % 2 == 0;
  const float bias[2] = {part.bias != nullptr ? part.bias[row] : 0,
                         part.bias != nullptr && has_second ? part.bias[row + 1] : 0};
  float* first = row_of(part.out, job.first_token, stride) + row;
  const auto for_each_pair = [&](const auto& write) {
    QWICK_UNROLL
    for (int i = 0; i < kWideTokens / 4; ++i) {
      const int token = i / 2 * 8 + 2 * fragment_quarter() + i % 2;
      const FloatPair pair = {{sums[i / 2][i % 2] + bias[0], sums[i / 2][2 + i % 2] + bias[1]}};
      if (token < job.tokens) write(first + token * stride, pair);
    }
  };
  const bool adds = epilogue == Epilogue::kAdd, gates = epilogue == Epilogue::kGateInPlace;
  if (is_aligned && adds) return for_each_pair([](float* to, FloatPair pair) { add_in_memory(to, pair); });
  if (is_aligned && !gates) return for_each_pair([](float* to, FloatPair pair) { store(to, pair); });
  for_each_pair([&](float* to, FloatPair pair) {
    const auto write = [&](float& out, float value) { out = gates ? value * silu(out) : adds ? value + out : value; };
    write(to[0], pair.at[0]);
    if (has_second) write(to[1], pair.at[1]);
  });
}

// The job is found again, since there are no spare registers to keep it in.
QWICK_DEVICE void write_results(const ProductArguments& a, WideSums& first, WideSums& second) {
  const Job job = find_job(a, block_y(), block_x(), kWideTokens);
  const int unit = job.block * block_warps() + warp();
  apply_gains(shared_as<float>(a.stage_bytes), job.weight->gain, first);
  apply_gains(shared_as<float>(a.stage_bytes), job.gate->gain, second);
  const bool is_gated = a.epilogue == Epilogue::kGate;
  if (is_gated) {
    QWICK_UNROLL
    for (int i = 0; i < kWideTokens / 2; ++i) first[i / 4][i % 4] *= silu(second[i / 4][i % 4]);
  }
  write_tile(job, a.epilogue, is_gated ? unit : 2 * unit, first);
  if (!is_gated) write_tile(job, a.epilogue, 2 * unit + 1, second);
}

QWICK_DEVICE void multiply(const ProductArguments& a, const ClockSwitch& clocks) {
  begin_kernel(clocks);
  const Job job = find_job(a, block_y(), block_x(), kWideTokens);
  if (uniform(job.tokens == 0 || job.block * a.block_tiles * kTileRows >= job.weight->rows)) return;
  if (const int token = thread_index(); token < kWideTokens) {
    shared_as<float>(a.stage_bytes)[token] = token < job.tokens ? a.gains[job.first_token + token] : 0;
  }
  const Sources sources = find_sources(a, job);
  WideSums first = {}, second = {};
  with_format(uniform(job.weight->format),
              [&](auto tag) { sum_products<decltype(tag)::kFormat>(a, sources, first, second); });
  write_results(a, first, second);
}

}  // namespace

Kernel<ProductArguments> wide_product_kernel() { return kernel_of<ProductArguments, multiply, kMostThreads>(); }

}  // namespace qwick::cuda
