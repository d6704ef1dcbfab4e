#pragma once

#include "base/os/mapping.h"
#include "ops/draft_places.h"

namespace qwick {

// What recurrent layers were given for a step's drafts, kept until the next step replays the accepted ones. A row of
// it is a fortieth of the state, which would otherwise have to be copied for each draft.
class DraftLog {
 public:
  // A run of the floats that are kept for a draft.
  struct Part {
    size_t offset;
    int width;
  };

  DraftLog() = default;
  explicit DraftLog(size_t row_floats) : memory_(Mapping::zeroed(bytes(row_floats))) {}

  void begin(const Batch& batch);
  // Keeps the drafts among the step's rows.
  void keep(Part part, const float* rows) const;
  // The rows of the sequence's accepted drafts, end to end. There must be some.
  const float* accepted(const Batch::Sequence& sequence, Part part) const {
    return place(part, places_.of_accepted(sequence));
  }

  static size_t bytes(size_t row_floats) { return sizeof(float) * DraftPlaces::kRows * row_floats; }

 private:
  float* place(Part part, int row) const {
    return memory_.as<float>() + part.offset * DraftPlaces::kRows + static_cast<size_t>(row) * part.width;
  }

  Mapping memory_;
  DraftPlaces places_;
  const Batch* batch_ = nullptr;
};

}  // namespace qwick
