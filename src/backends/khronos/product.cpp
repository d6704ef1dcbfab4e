#include "backends/khronos/product.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace qwick::khronos {
namespace {

constexpr int kUnitBytes = 16;
// About this many work groups fill a large GPU, which has some 130 multiprocessors and wants several groups on each.
constexpr int kEnoughGroups = 512;

static_assert(kUnscaled == static_cast<int>(Scaling::kNone) && kScale == static_cast<int>(Scaling::kScale) &&
              kScaleOffset == static_cast<int>(Scaling::kScaleOffset) &&
              kNestedOffset == static_cast<int>(Scaling::kNestedOffset) &&
              kNestedHalves == static_cast<int>(Scaling::kNestedHalves) &&
              kNestedScale == static_cast<int>(Scaling::kNestedScale) &&
              kNestedHalvesOffset == static_cast<int>(Scaling::kNestedHalvesOffset));

int decoding_of(Device& device, Format format) {
  if (!is_float(format)) return has_table(format) ? kByTable : kByZero;
  if (format != Format::kF16) return format == Format::kF32 ? kAsF32 : kAsBf16;
  // Decoding a half exactly takes several times the instructions of its multiplication.
  return device.facts().tuning.native_halves != 0 && device.keeps_small_halves() ? kAsNativeF16 : kAsF16;
}

// How a narrow product's work group deals out its columns. kernels/parts/slices.kernel describes that.
struct Slicing {
  int slices = kFewestSlices;

  int rows() const { return 4 * kThreads / slices; }
  int groups(const MatrixPiece& piece) const { return divide_up(piece.rows, rows()); }
  int rounds(const MatrixPiece& piece) const { return divide_up(piece.columns / kBlockColumns, slices); }
};

Slicing choose_slicing(const Tuning& tuning, const MatrixPiece& piece) {
  Slicing slicing;
  while (tuning.staging == 0 && 2 * slicing.slices <= tuning.slices && slicing.groups(piece) < kEnoughGroups &&
         slicing.rounds(piece) > 1) {
    slicing.slices *= 2;
  }
  return slicing;
}

bool needs_scaling(const MatrixPiece& piece, const Operand& operand) {
  return piece.column_scales.size > 0 && !operand.is_scaled;
}

Program program_for(Device& device, const MatrixPiece& piece, const Operand& operand, Tiling tiling) {
  const Tuning& tuning = device.facts().tuning;
  const Format format = piece.format;
  Variant variant = {.bits = traits(format).bits,
                     .decoding = decoding_of(device, format),
                     .scaling = static_cast<int>(traits(format).scaling),
                     .zero = has_table(format) ? 0 : traits(format).zero,
                     .header = static_cast<int>(group_header_bytes(format) / kUnitBytes),
                     .scales = static_cast<int>(block_scale_bytes(format) / kUnitBytes),
                     .tokens = tiling.is_wide ? tiling.tokens / kWideLanes : tiling.tokens,
                     .group_shift = std::countr_zero<unsigned>(group_blocks(format))};
  if (tiling.is_wide) return {"wide_product", variant};
  variant.lanes = tuning.subgroup_size;
  if (operand.is_integer) return {"integer_product", variant};
  variant.is_staged = tuning.staging;
  variant.is_scaled = needs_scaling(piece, operand);
  return {"narrow_product", variant};
}

// With several splits, each has rows of its own in the result, one for each token.
void launch_piece(Recorder& recorder, const MatrixPiece& piece, const Operand& operand, const Product& product,
                  const Tokens& tokens, int result_stride, int splits) {
  const Tuning& tuning = recorder.device().facts().tuning;
  const ExpertJobs& jobs = tokens.experts;
  const Tiling tiling = tokens.tiling;
  const Slicing slicing = choose_slicing(tuning, piece);
  std::array<int, 4> table{};
  std::memcpy(table.data(), table_of(piece.format), sizeof(table));
  const ProductArguments arguments = {
      .rows = piece.rows,
      .columns = piece.columns,
      .tile_size = static_cast<int>(tile_bytes(piece.format, piece.columns) / kUnitBytes),
      .table0 = table[0],
      .table1 = table[1],
      .table2 = table[2],
      .table3 = table[3],
      .has_column_scales = needs_scaling(piece, operand),
      .has_bias = product.bias.size > 0,
      .tokens = tokens.count,
      .result_stride = result_stride,
      .result_offset = piece.first_row,
      .epilogue = product.epilogue,
      .first_expert = piece.first_expert,
      .experts = piece.experts,
      .assignments_per_input = operand.has_row_for_each_assignment ? 1 : jobs.assignments_per_token,
      .is_sorted = jobs.order.size > 0,
      .slice_shift = std::countr_zero<unsigned>(kThreads / slicing.slices),
      .split_blocks = divide_up(slicing.rounds(piece), splits) * slicing.slices};

  const int group_rows = tiling.is_wide ? kWideRows : slicing.rows();
  const int group_columns = std::min(piece.columns, arguments.split_blocks * kBlockColumns);
  const double busy_jobs = piece.experts > 0 ? jobs.least_each * piece.experts / jobs.count : 1;
  // The tokens may all have chosen the experts of another piece.
  recorder.expect_work({.of_group = 1.0 * group_rows * group_columns * tiling.tokens,
                        .least_share = busy_jobs * piece.columns / (group_columns * splits),
                        .is_pooled_with_next = piece.experts > 0 && &piece != &product.weight->back()});
  recorder.launch(
      program_for(recorder.device(), piece, operand, tiling),
      {divide_up(piece.rows, group_rows), piece.experts > 0 ? jobs.count : divide_up(tokens.count, tiling.tokens),
       splits},
      {piece.tiles, piece.tiles, piece.column_scales, operand.x, product.bias, jobs.jobs, jobs.order, product.result},
      arguments);
}

}  // namespace

Tiling choose_tiling(const DeviceFacts& device, int step_rows, int tokens) {
  constexpr int kFewestWideTokens = 16, kWidestSharedBytes = 18 << 10;
  if (step_rows <= kMostNarrowRows || tokens < kFewestWideTokens) return {.tokens = tokens > 1 ? 4 : 1};
  return {.is_wide = true, .tokens = tokens > 32 && device.shared_bytes >= kWidestSharedBytes ? 64 : 32};
}

void launch_product(Recorder& recorder, const Operand& operand, const Product& product, const Tokens& tokens) {
  const DeviceMatrix& weight = *product.weight;
  for (const MatrixPiece& piece : weight) {
    launch_piece(recorder, piece, operand, product, tokens, weight.back().first_row + weight.back().rows, 1);
  }
}

int choose_splits(const Tuning& tuning, const DeviceMatrix& weight) {
  const MatrixPiece& piece = weight[0];
  if (tuning.split_rounds == 0 || weight.size() > 1 || piece.experts > 0) return 1;
  const Slicing slicing = choose_slicing(tuning, piece);
  return slicing.groups(piece) < kEnoughGroups ? divide_up(slicing.rounds(piece), tuning.split_rounds) : 1;
}

void launch_split_product(Recorder& recorder, Arena& scratch, const Operand& operand, const Product& product,
                          const Tokens& tokens, int splits) {
  const MatrixPiece& piece = product.weight->front();
  const int quads = divide_up(piece.rows, 4);
  const Range sums = scratch.take<float>(std::max(tokens.count, kMostNarrowRows), size_t{4} * quads * splits);
  launch_piece(recorder, piece, operand, {.result = sums, .weight = product.weight}, tokens, 4 * quads, splits);
  recorder.launch({"sum_splits"}, {divide_up(quads, kThreads), tokens.count, 1},
                  {sums, {}, {}, sums, product.bias, {}, {}, product.result},
                  ProductArguments{.rows = piece.rows,
                                   .columns = 4 * quads,
                                   .has_bias = product.bias.size > 0,
                                   .tokens = tokens.count,
                                   .result_stride = piece.rows,
                                   .epilogue = product.epilogue,
                                   .splits = splits});
}

}  // namespace qwick::khronos
