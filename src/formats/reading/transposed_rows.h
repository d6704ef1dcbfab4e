#pragma once

#include "formats/reading/row_source.h"

namespace qwick {

// Floats that are stored column after column. It holds only a part of a large matrix in memory.
RowSource transposed_rows(const StoredTensor& tensor, int rows, int columns);

}  // namespace qwick
