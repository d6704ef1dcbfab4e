#include "ops/backend.h"

#include "base/error.h"

namespace qwick {

void Backend::check_batch(const Batch& batch, int max_rows, int slots) {
  QWICK_ASSERT(batch.rows() <= max_rows && batch.positions.size() == batch.tokens.size());
  int rows = 0;
  for (const Batch::Sequence& sequence : batch.sequences) {
    QWICK_ASSERT(sequence.first_row == rows && (sequence.rows > 0 || batch.rows() == 0));
    QWICK_ASSERT(batch.keys_of(sequence) <= std::ssize(sequence.pages) * kPageTokens);
    QWICK_ASSERT(slots == 0 || (sequence.slot >= 0 && sequence.slot < slots));
    rows += sequence.rows;
  }
  QWICK_ASSERT(rows == batch.rows());
}

}  // namespace qwick
