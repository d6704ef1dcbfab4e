#include "backends/cuda/kernels/product_input.cuh"

#include "backends/cuda/kernels/wide_tensor_cores.cuh"

namespace qwick::cuda {
namespace {

// `token` is the row's place among those that a block of the wide kernel takes. A row that ends with half a stage is
// filled up with zeros.
QWICK_DEVICE void store_for_wide(const ProductArguments& a, const Job& job, int row, int token, const Words& halves,
                                 int column) {
  const int stage = column / kStageColumns, columns = job.weight->columns;
  if (stage * kStageColumns >= columns) return;
  Half* to = job.part->halves + (static_cast<size_t>(stage) * a.rows + row) * kStageColumns;
  QWICK_UNROLL
  for (int w = 0; w < 4; ++w) {
    const int place = transposed_column(column % kStageColumns + 2 * w);
    store(to + 8 * swizzled_place(token, place / 8) + place % 8, column < columns ? halves.at[w] : 0);
  }
}

template <bool kIsWide>
QWICK_DEVICE void prepare(const ProductArguments& a, const ClockSwitch& clocks) {
  const FloatInput& input = a.input;
  if (input.norm != nullptr) prefetch(input.norm, 4 * input.width);
  begin_kernel(clocks);
  const bool is_routed = a.experts.groups != nullptr;
  const Job job = find_job(a, is_routed ? 0 : a.parts[block_y()].first_block, block_x(), 1);
  const DeviceMatrix& matrix = *job.weight;
  for (int token = is_routed ? block_y() : 0; token < job.tokens; token += grid_y()) {
    const int row = job.first_token + token, source = input_row(a, row);
    float factor = 1;
    if (input.norm != nullptr) {
      sum_squares(input, source, shared_as<float>());
      sync_block();
      factor = norm_factor(input, shared_as<float>());
    }
    const float gain = convert_row(input, source, matrix.columns, factor, [&](const EightFloats& values, int column) {
      const Words halves = input_for(matrix, values, column);
      if constexpr (kIsWide) {
        store_for_wide(a, job, row, is_routed ? token : row, halves, column);
      } else if (column < matrix.columns) {
        store(row_of(job.part->halves, row, input.width) + column, halves);
      }
    });
    if (thread_index() == 0 && job.part == a.parts) a.gains[row] = gain;
  }
}

}  // namespace

Kernel<ProductArguments> prepare_kernel(bool is_wide) {
  return is_wide ? kernel_of<ProductArguments, prepare<true>, kPrepareThreads>()
                 : kernel_of<ProductArguments, prepare<false>, kPrepareThreads>();
}

}  // namespace qwick::cuda
