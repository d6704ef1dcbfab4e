#include "backends/khronos/product.h"

#include <bit>
#include <cstring>

namespace qwick::khronos {
namespace {

constexpr int kUnitBytes = 16;

static_assert(kUnscaled == static_cast<int>(Scaling::kNone) && kScale == static_cast<int>(Scaling::kScale) &&
              kScaleOffset == static_cast<int>(Scaling::kScaleOffset) &&
              kNestedOffset == static_cast<int>(Scaling::kNestedOffset) &&
              kNestedHalves == static_cast<int>(Scaling::kNestedHalves) &&
              kNestedScale == static_cast<int>(Scaling::kNestedScale) &&
              kNestedHalvesOffset == static_cast<int>(Scaling::kNestedHalvesOffset));

int decoding_of(Format format) {
  if (!is_float(format)) return has_table(format) ? kByTable : kByZero;
  return format == Format::kF32 ? kAsF32 : format == Format::kF16 ? kAsF16 : kAsBf16;
}

Program program_for(Format format, Tiling tiling) {
  return {tiling.is_wide ? "wide_product" : "narrow_product",
          {.bits = traits(format).bits,
           .decoding = decoding_of(format),
           .scaling = static_cast<int>(traits(format).scaling),
           .zero = has_table(format) ? 0 : traits(format).zero,
           .header = static_cast<int>(group_header_bytes(format) / kUnitBytes),
           .scales = static_cast<int>(block_scale_bytes(format) / kUnitBytes),
           .tokens = tiling.is_wide ? tiling.tokens / kWideLanes : tiling.tokens,
           .group_shift = std::countr_zero<unsigned>(group_blocks(format))}};
}

void launch_pieces(Recorder& recorder, const DeviceMatrix& matrix, const Product& product, const ExpertJobs& jobs,
                   int tokens, Tiling tiling) {
  for (const MatrixPiece& piece : matrix) {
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
        .has_column_scales = piece.column_scales.size > 0 && !is_rotated(piece.format),
        .has_bias = product.bias.size > 0,
        .tokens = tokens,
        .result_stride = matrix.back().first_row + matrix.back().rows,
        .result_offset = piece.first_row,
        .epilogue = product.epilogue,
        .first_expert = piece.first_expert,
        .experts = piece.experts,
        .assignments_per_input = jobs.assignments_per_input,
        .is_sorted = jobs.order.size > 0};
    recorder.expect_work({.of_group = 1.0 * (tiling.is_wide ? kWideRows : kNarrowRows) * piece.columns * tiling.tokens,
                          .least_share = piece.experts > 0 ? jobs.least_each * piece.experts / jobs.count : 1});
    recorder.launch(
        program_for(piece.format, tiling),
        {divide_up(piece.rows, tiling.is_wide ? kWideRows : kNarrowRows), jobs.count, 1},
        {piece.tiles, piece.tiles, piece.column_scales, product.x, product.bias, jobs.jobs, jobs.order, product.result},
        arguments);
  }
}

}  // namespace

Tiling choose_tiling(const DeviceFacts& device, int step_rows, int tokens) {
  constexpr int kFewestWideTokens = 16, kWidestSharedBytes = 18 << 10;
  if (step_rows <= kMostNarrowRows || tokens < kFewestWideTokens) return {.tokens = tokens > 1 ? 4 : 1};
  return {.is_wide = true, .tokens = tokens > 32 && device.shared_bytes >= kWidestSharedBytes ? 64 : 32};
}

void launch_rotation(Recorder& recorder, const DeviceMatrix& matrix, Range x, Range result, const ExpertJobs& jobs) {
  // The pieces of one matrix have the same scales, and those of experts have their own.
  for (const MatrixPiece& piece : std::span(matrix).first(matrix[0].experts > 0 ? matrix.size() : 1)) {
    recorder.launch({"rotate"}, {divide_up(piece.columns, kRotatedColumns), jobs.count, 1},
                    {piece.tiles, {}, piece.column_scales, x, {}, jobs.jobs, jobs.order, result},
                    ProductArguments{.columns = piece.columns,
                                     .has_column_scales = 1,
                                     .tokens = jobs.count,
                                     .first_expert = piece.first_expert,
                                     .experts = piece.experts,
                                     .assignments_per_input = jobs.assignments_per_input,
                                     .is_sorted = jobs.order.size > 0});
  }
}

void launch_product(Recorder& recorder, const DeviceMatrix& matrix, const Product& product, int tokens, Tiling tiling) {
  launch_pieces(recorder, matrix, product, {.count = divide_up(tokens, tiling.tokens)}, tokens, tiling);
}

void launch_product(Recorder& recorder, const DeviceMatrix& experts, const Product& product, const ExpertJobs& jobs,
                    Tiling tiling) {
  launch_pieces(recorder, experts, product, jobs, 0, tiling);
}

}  // namespace qwick::khronos
