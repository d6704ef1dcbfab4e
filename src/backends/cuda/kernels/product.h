#pragma once

#include "backends/cuda/kernels/matrix.h"

// These kernels multiply rows of floats by matrices. The narrow kernels are for decoding and the wide one for prefill.
//
// The tensor cores take halves, and some of a model's activations exceed the largest half. So a row that holds such a
// value is divided by a power of two, which is its gain, and the row's results are multiplied by that gain.
namespace qwick::cuda {

inline constexpr int kMostProductParts = 4;

QWICK_BEGIN_ARGUMENTS
// Rows of floats, with an optional RMS norm.
struct FloatInput {
  const float* rows;
  const float* norm;  // or null, to take them as they are
  float epsilon;
  int width;
};

enum class Epilogue {
  kStore,
  kAdd,
  kGate,         // stores the result times the SiLU of the gate's
  kGateInPlace,  // wide: the same, where the output already holds the gate's result
};

struct ProductPart {
  DeviceMatrix weight;
  const float* bias;
  Half* halves;  // the input as the prepare kernel leaves it
  float* out;
  int out_stride;
  int first_block;  // of the grid, along the weights' rows
};

// A group of token-expert pairs with the same expert. Their results are rows `first` onward of the output.
struct ExpertGroup {
  int expert, first, count;
};

// A mixture's weights and groups. When they are set, the product has one part, which only says where the output is.
struct Experts {
  const DeviceMatrix *weights, *gates;
  const ExpertGroup* groups;
};

struct ProductArguments {
  ProductPart parts[kMostProductParts];
  DeviceMatrix gate;
  const Half* gate_halves;  // narrow: as a part's
  Experts experts;
  FloatInput input;
  const int* input_rows;  // which of the input's rows each result is made from, or null for all in order
  float* gains;           // of the prepared rows
  int rows;               // of results: the tokens, or a mixture's token-expert pairs
  int part_count;
  int block_tiles;
  Epilogue epilogue;
  int slices;          // narrow: the warps that divide a tile's columns among them
  int prefetch_bytes;  // narrow: how much of its slice a warp fetches before the previous kernel has ended
  int knows_groups;    // narrow: the experts' groups were written before the previous kernel began
  int stage_bytes;     // wide: the room for its stages, which sets how far ahead it loads
  int fewest_tokens;   // wide: Hopper multiplies at least this many tokens, however few a block has
  int unused;
};
QWICK_END_ARGUMENTS

// Fills the gains, and each part's halves, which have had its matrix's column scales and rotation applied. The grid is
// (rows, parts), or for experts (groups, any number). For the narrow kernels the halves lie row by row. For the wide
// kernel they lie as [stage of 64 columns][row], exactly as shared memory will hold them.
Kernel<ProductArguments> prepare_kernel(bool is_wide);
inline constexpr int kPrepareThreads = 256;
// A norm adds up its squares in runs of this many columns, and keeps each run's sum in shared memory.
inline constexpr int kNormRun = 256;
constexpr int norm_shared_bytes(int width) { return divide_up(divide_up(width, kNormRun), 4) * 16; }

// The grid is (blocks of tiles, blocks of tokens or groups). A block has `slices` warps for each of its tiles, and as
// many again for their gates. All three give a token the same bits.
enum class Narrow {
  kStaged,  // prepares its own input in shared memory, which spares a kernel
  kSmall,
  kLarge,
};
Kernel<ProductArguments> narrow_product_kernel(Narrow kind);
inline constexpr int kMostNarrowWarps = 16, kSliceBlocks = 4;  // a slice starts at a multiple of so many blocks
constexpr int narrow_tokens(Narrow kind) { return kind == Narrow::kStaged ? 8 : kind == Narrow::kSmall ? 16 : 32; }
constexpr int narrow_sums_bytes(int warps, int tokens) { return warps * tokens * 16 * 4; }
inline constexpr int kStagedGainBytes = 4 * narrow_tokens(Narrow::kStaged);
// The padding keeps two tokens out of each other's banks of shared memory.
constexpr int staged_stride(int columns) { return columns | 32; }

// The grid is (blocks of tokens or groups, blocks of tiles). A block has four or eight warps, and each takes two tiles
// or a tile and its gate. A gate must have the format and the column scales of its weight.
Kernel<ProductArguments> wide_product_kernel();
inline constexpr int kWideTokens = 128, kStageBlocks = 2, kFewestStages = 3, kMostStages = 4;
inline constexpr int kStageColumns = kStageBlocks * 32, kStageInputBytes = kWideTokens * kStageColumns * 2;
inline constexpr int kCopiedTokens = 16;  // It copies rows in runs of this many, which may reach past the last one.
inline constexpr int kWideGainBytes = 4 * kWideTokens;  // of shared memory, after the stages
constexpr int stage_tile_bytes(const DeviceMatrix& matrix) {
  return kStageBlocks * matrix.block_bytes + matrix.header_bytes;
}

}  // namespace qwick::cuda
