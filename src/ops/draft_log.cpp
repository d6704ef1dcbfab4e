#include "ops/draft_log.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace qwick {

DraftLog::DraftLog(size_t row_floats) : memory_(Mapping::zeroed(bytes(row_floats))) {
  written_.memory = memory_.as<float>();
  earlier_.memory = written_.memory + kMaxStepDrafts * row_floats;
  written_.entries.reserve(kMaxStepDrafts);
  earlier_.entries.reserve(kMaxStepDrafts);
}

void DraftLog::begin(const Batch& batch) {
  if (!written_.entries.empty()) std::swap(written_, earlier_);
  written_.entries.clear();
  batch_ = &batch;
  int rows = 0;
  for (const Batch::Sequence& sequence : batch.sequences) {
    if (sequence.drafts == 0) continue;
    QWICK_ASSERT(sequence.rows == 1 + sequence.drafts && rows + sequence.drafts <= kMaxStepDrafts);
    written_.entries.push_back({sequence.slot, rows, sequence.drafts});
    rows += sequence.drafts;
  }
}

void DraftLog::keep(Part part, const float* rows) const {
  float* to = written_.place(part, 0);
  for (const Batch::Sequence& sequence : batch_->sequences) {
    if (sequence.drafts == 0) continue;
    to = std::copy_n(rows + static_cast<size_t>(sequence.first_row + 1) * part.width, sequence.drafts * part.width, to);
  }
}

const float* DraftLog::accepted(const Batch::Sequence& sequence, Part part) const {
  const auto entry = std::ranges::find(earlier_.entries, sequence.slot, &Entry::slot);
  QWICK_ASSERT(entry != earlier_.entries.end() && sequence.accepted_drafts <= entry->count);
  return earlier_.place(part, entry->first);
}

}  // namespace qwick
