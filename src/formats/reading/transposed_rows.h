#pragma once

#include "formats/reading/row_source.h"

namespace qwick {

// Reads a matrix of floats that is stored in column-major order. It holds only a part of a large matrix in memory.
RowSource transposed_rows(const StoredTensor& tensor, int rows, int columns);

}  // namespace qwick
