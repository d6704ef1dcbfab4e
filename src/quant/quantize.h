#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "base/threads/thread_pool.h"
#include "quant/format.h"

namespace qwick {

// Fills `out` with whole rows, from `first_row` on. It is called from several threads at once.
using RowReader = std::function<void(int first_row, std::span<float> out)>;

// Factors that even out the columns' magnitudes, from the weights alone. It reads the matrix a few times, a few rows
// at a time, and the result does not depend on the number of threads.
std::vector<float> find_column_scales(int rows, int columns, const RowReader& read, ThreadPool& pool);

// Spends more precision on the columns that a norm's weights amplify on their way in.
void favour_amplified_columns(std::span<const float> norm_weights, std::span<float> column_scales);

// Writes one row (0 to 15) of a tile in a float format or a linear one, or in kTable4. The values must be finite.
// `column_scales` may be empty.
void quantize_row(Format format, std::span<const float> values, std::span<const float> column_scales, int row,
                  std::byte* tile);

}  // namespace qwick
