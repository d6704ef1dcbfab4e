#pragma once

#include <vector>

#include "backends/khronos/recorder.h"
#include "ops/draft_log_index.h"
#include "ops/operations.h"

namespace qwick::khronos {

// A batch as the kernels see it.
class StepTables {
 public:
  void stage(const Batch& batch, const MixerShapes& shapes, const DraftLogIndex& drafts, Recorder& recorder);

  Range rows, sequences, query_runs, rotations, pages;
  std::vector<int> keys_of_runs;  // how many keys each run of queries sees

 private:
  void add(const Batch& batch, const Batch::Sequence& sequence, const MixerShapes::Attention& attention,
           const DraftLogIndex& drafts);

  std::vector<StepRow> rows_;
  std::vector<StepSequence> sequences_;
  std::vector<QueryRun> query_runs_;
  std::vector<float> rotations_;
  std::vector<PageId> pages_;
};

}  // namespace qwick::khronos
