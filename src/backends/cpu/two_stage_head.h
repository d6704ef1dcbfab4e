#pragma once

#include <array>
#include <span>
#include <vector>

#include "backends/cpu/workers.h"
#include "ops/profiler.h"
#include "ops/sampling/shortlist.h"
#include "quant/packed_matrix.h"

namespace qwick::cpu {

inline constexpr int kOutputsAtOnce = 24;  // a row of logits is up to a megabyte

// Scores every token from a coarse copy of the LM head, and then the best ones from the head itself. The best ones get
// exactly the logits that the full head gives them, and their choice does not depend on the other outputs in the batch.
class TwoStageHead {
 public:
  struct Task {
    const PackedMatrix& weight;
    const CoarseMatrix& copy;
    std::span<const Batch::Output* const> outputs;  // with the same scoring
    const float* hidden;                            // a row for each
    float* logits;                                  // likewise, stride() apart
  };

  TwoStageHead(Workers& workers, Profiler& profiler) : workers_(workers), profiler_(profiler) {}

  static size_t stride(const PackedMatrix& weight) { return size_t{kTileRows} * tile_count(weight.rows); }
  void run(const Task& task);

 private:
  void score_coarsely(const Task& task, float* peaks);
  void choose_tiles(const Task& task, float* peaks);
  void score_precisely(const Task& task);

  Workers& workers_;
  Profiler& profiler_;
  std::array<CoarseFactors, kOutputsAtOnce> factors_{};
  Scratch levels_, peaks_, prepared_;
  Shortlist shortlist_;
  std::vector<std::uint32_t> choosers_;  // for each tile, a bit for each output that chose it
  std::vector<int> chosen_;              // the tiles that any output chose
};

}  // namespace qwick::cpu
