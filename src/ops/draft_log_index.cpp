#include "ops/draft_log_index.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace qwick {

DraftLogIndex::DraftLogIndex() {
  written_.reserve(kMaxStepDrafts);
  earlier_.reserve(kMaxStepDrafts);
}

void DraftLogIndex::begin(const Batch& batch) {
  if (!written_.empty()) {
    std::swap(written_, earlier_);
    written_start_ = kMaxStepDrafts - written_start_;
  }
  written_.clear();
  int rows = 0;
  for (const Batch::Sequence& sequence : batch.sequences) {
    if (sequence.drafts == 0) continue;
    QWICK_ASSERT(sequence.rows == (batch.link ? 0 : 1) + sequence.drafts && rows + sequence.drafts <= kMaxStepDrafts);
    written_.push_back({sequence.slot, written_start_ + rows, sequence.drafts});
    rows += sequence.drafts;
  }
}

int DraftLogIndex::find(const std::vector<Entry>& entries, SlotId slot, int count) {
  if (count == 0 || slot == kNoSlot) return 0;
  const auto entry = std::ranges::find(entries, slot, &Entry::slot);
  QWICK_ASSERT(entry != entries.end() && count <= entry->count);
  return entry->first;
}

int DraftLogIndex::of_drafts(const Batch::Sequence& sequence) const {
  return find(written_, sequence.slot, sequence.drafts);
}

int DraftLogIndex::of_accepted(const Batch::Sequence& sequence) const {
  return find(earlier_, sequence.slot, sequence.accepted_drafts);
}

}  // namespace qwick
