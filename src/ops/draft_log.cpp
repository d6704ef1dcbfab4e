#include "ops/draft_log.h"

#include <algorithm>

namespace qwick {

void DraftLog::begin(const Batch& batch) {
  places_.begin(batch);
  batch_ = &batch;
}

void DraftLog::keep(Part part, const float* rows) const {
  for (const Batch::Sequence& sequence : batch_->sequences) {
    if (sequence.drafts == 0) continue;
    std::copy_n(rows + static_cast<size_t>(sequence.first_row + 1) * part.width, sequence.drafts * part.width,
                place(part, places_.of_drafts(sequence)));
  }
}

}  // namespace qwick
