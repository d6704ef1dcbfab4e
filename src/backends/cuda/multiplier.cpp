#include "backends/cuda/multiplier.h"

#include <algorithm>

#include "backends/cuda/tensors.h"
#include "base/error.h"

namespace qwick::cuda {
namespace {

// Beyond these limits, preparing the input in every block costs more than a separate kernel would.
constexpr int kMostStagedTokens = 4;
constexpr int kMostStagedBytes = 48 << 10;

int matrices_of(const Product& product) { return product.epilogue == Epilogue::kGate ? 2 : 1; }
bool is_routed(const Product& product) { return product.experts.groups != nullptr; }

int count_blocks(const Product& product, int block_tiles) {
  int blocks = 0;
  for (const ProductPart& part : product.parts) blocks += divide_up(tile_count(part.weight.rows), block_tiles);
  return blocks;
}

ProductArguments arguments_for(const Product& product, int block_tiles) {
  ProductArguments arguments = {.gate = product.gate,
                                .experts = product.experts,
                                .input = product.input.floats,
                                .input_rows = product.input.rows,
                                .rows = product.input.tokens * product.assignments_each,
                                .block_tiles = block_tiles,
                                .epilogue = product.epilogue};
  int blocks = 0;
  for (ProductPart part : product.parts) {
    part.first_block = blocks;
    blocks += divide_up(tile_count(part.weight.rows), block_tiles);
    arguments.parts[arguments.part_count++] = part;
  }
  return arguments;
}

// Chooses enough slices to give every multiprocessor up to `warps_each` warps. Its registers hold 32 of them, and the
// next kernel can only start early in the room that is left. The choice must not depend on the number of tokens, since
// it sets the order of the sums.
int choose_slices(const Product& product, const DeviceProperties& properties, int warps_each) {
  const int tiles_each = divide_up(count_blocks(product, 1) * product.assignments_each, properties.multiprocessors);
  const int runs = divide_up(product.parts[0].weight.columns, kSliceBlocks * kBlockColumns);
  const int warps = std::min(warps_each / tiles_each, kMostNarrowWarps);
  // This is the fewest slices that still make the longest slice as short as it can be.
  return divide_up(runs, divide_up(runs, std::max(1, warps / matrices_of(product))));
}

}  // namespace

int Multiplier::group_tokens(const Input& input) {
  return input.is_wide() ? kWideTokens : input.tokens > kMostStagedTokens ? narrow_tokens(Narrow::kSmall) : 1;
}

void Multiplier::run(const Product& product) {
  QWICK_ASSERT(!product.parts.empty() && product.parts.size() <= kMostProductParts);
  const std::uint64_t assignments = static_cast<std::uint64_t>(product.input.tokens) * product.assignments_each;
  for (const ProductPart& part : product.parts) {
    // Only the GPU knows how many experts were chosen, so the profile counts the bytes of one token's experts.
    queue_.work().bytes += bytes_of(part.weight) * matrices_of(product) * product.assignments_each;
    queue_.work().float_multiply_adds += assignments * part.weight.rows * part.weight.columns * matrices_of(product);
  }
  if (!product.input.is_wide()) return run_narrow(product);
  if (product.epilogue != Epilogue::kGate || product.gates_match) return run_wide(product);

  ProductPart gate_part = product.parts[0];
  gate_part.weight = product.gate;
  Product gate = product, up = product;
  gate.parts = {&gate_part, 1};
  gate.experts.weights = product.experts.gates;
  gate.epilogue = Epilogue::kStore;
  up.epilogue = Epilogue::kGateInPlace;
  run_wide(gate);
  run_wide(up);
}

// Parts that take the same input share its halves. A gate that does not match its weight gets a launch of its own.
void Multiplier::add_preparation(const Product& product, ProductArguments& arguments) {
  const int width = arguments.input.width;
  const bool has_own_gate = product.epilogue == Epilogue::kGate && !product.gates_match;
  const size_t each = static_cast<size_t>(arguments.rows) * divide_up(width, kStageColumns) * kStageColumns;
  Half* halves = halves_.get<Half>((has_own_gate ? 2 : arguments.part_count) * each + kCopiedTokens * kStageColumns);
  arguments.gate_halves = has_own_gate ? halves + each : halves;
  arguments.gains = gains_.get<float>(arguments.rows);
  ProductArguments distinct = arguments;
  distinct.part_count = 0;
  for (ProductPart& part : std::span(arguments.parts, arguments.part_count)) {
    int index = 0;
    while (index < distinct.part_count && !takes_the_same_input(distinct.parts[index].weight, part.weight)) ++index;
    part.halves = halves + index * each;
    if (index == distinct.part_count) distinct.parts[distinct.part_count++] = part;
  }
  constexpr int kMostBlocksOfAGroup = 32;
  const Grid grid = is_routed(product) ? Grid{product.groups, std::min(product.group_tokens, kMostBlocksOfAGroup)}
                                       : Grid{arguments.rows, distinct.part_count};
  const Queue::Shape shape = {grid, kPrepareThreads, norm_shared_bytes(width)};
  queue_.add(prepare_kernel(product.input.is_wide()), shape, distinct);
  if (!has_own_gate) return;
  distinct.parts[0] = {.weight = product.gate, .halves = halves + each};
  distinct.experts.weights = product.experts.gates;
  queue_.add(prepare_kernel(product.input.is_wide()), shape, distinct);
}

void Multiplier::run_narrow(const Product& product) {
  const Tuning& tuning = queue_.tuning();
  const int tokens = is_routed(product) ? product.group_tokens : product.input.tokens,
            columns = product.parts[0].weight.columns;
  const int staged_bytes =
      kStagedGainBytes + tokens * (norm_shared_bytes(columns) + matrices_of(product) * 2 * staged_stride(columns));
  const bool is_staged = tokens <= kMostStagedTokens && staged_bytes <= kMostStagedBytes;
  Narrow kind = tokens <= narrow_tokens(Narrow::kSmall) ? Narrow::kSmall : Narrow::kLarge;
  if (is_staged) kind = Narrow::kStaged;

  const int slices = choose_slices(product, queue_.properties(), tuning.warps);
  const int tile_warps = slices * matrices_of(product), fewest_warps = is_staged ? 4 : 8;
  const int block_tiles = std::max(1, fewest_warps / tile_warps), warps = block_tiles * tile_warps;
  ProductArguments arguments = arguments_for(product, block_tiles);
  arguments.slices = slices;
  arguments.prefetch_bytes = tuning.prefetch << 10;
  // A kernel can start only once the one before it has seen all earlier ones end.
  arguments.knows_groups = is_routed(product) && tuning.early_experts != 0 && !(is_staged && product.follows_routing);
  if (!is_staged) add_preparation(product, arguments);
  const Grid grid = {count_blocks(product, block_tiles),
                     is_routed(product) ? product.groups : divide_up(tokens, narrow_tokens(kind))};
  const int sums_bytes = narrow_sums_bytes(warps, std::min(tokens, narrow_tokens(kind)));
  queue_.add(narrow_product_kernel(kind), {grid, warps * kWarpThreads, sums_bytes + (is_staged ? staged_bytes : 0)},
             arguments);
}

void Multiplier::run_wide(const Product& product) {
  const DeviceProperties& properties = queue_.properties();
  const Tuning& tuning = queue_.tuning();
  const int token_blocks = is_routed(product) ? product.groups : divide_up(product.input.tokens, kWideTokens);
  const auto block_tiles = [&](int warps) { return 2 * warps / matrices_of(product); };
  const auto most_bytes = [&](int warps, int stages) {
    int tile_bytes = 0;
    for (const ProductPart& part : product.parts) tile_bytes = std::max(tile_bytes, stage_tile_bytes(part.weight));
    return stages * (kStageInputBytes + warps * 2 * tile_bytes);
  };
  // Blocks of eight warps share more of their inputs. Blocks of four spread more evenly, with two on each
  // multiprocessor.
  const auto busiest = [&](int warps) {
    return warps * divide_up(token_blocks * count_blocks(product, block_tiles(warps)), properties.multiprocessors);
  };
  const bool prefers_eight = tuning.wide_warps != 0 ? tuning.wide_warps == 8 : busiest(8) * 10 <= busiest(4) * 11;
  const int all_room = properties.block_shared_bytes - kWideGainBytes;
  const int warps = prefers_eight && most_bytes(8, kFewestStages) <= all_room ? 8 : 4;
  const int room = warps == 8 ? all_room : all_room / 2 - 1024;

  ProductArguments arguments = arguments_for(product, block_tiles(warps));
  arguments.stage_bytes = std::max(most_bytes(warps, kFewestStages), std::min(most_bytes(warps, tuning.stages), room));
  arguments.fewest_tokens = tuning.half_groups != 0 ? 0 : kWideTokens;
  add_preparation(product, arguments);
  queue_.add(wide_product_kernel(),
             {{token_blocks, count_blocks(product, block_tiles(warps))},
              warps * kWarpThreads,
              arguments.stage_bytes + kWideGainBytes},
             arguments);
}

}  // namespace qwick::cuda
