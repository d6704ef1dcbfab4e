#pragma once

#include <array>
#include <optional>

namespace qwick {

// Learns what drafts add to the time of a decoding step. A machine's speed drifts and contexts grow, so it compares
// only steps that follow one another.
class StepCosts {
 public:
  struct Step {
    int sequences = 0;
    int drafts = 0;
    int levels = 0;  // the steps that the MTP head takes first
  };

  StepCosts();

  // As a multiple of the same step without drafts.
  double of(const Step& step) const;
  void observe(const Step& step, double drafting_seconds, double checking_seconds);
  // Something else has come between, so the next step has none to be compared with.
  void interrupt() { last_.reset(); }

 private:
  // The logarithm of the factor by which one more row lengthens a step.
  struct Row {
    double growth;
    double variance;
  };
  static constexpr int kRows = 64;  // later ones are taken to be like the last

  static Row prior(int row);
  static int index_of(int row) { return row < kRows ? row : kRows - 1; }
  double growth(int from_rows, int to_rows) const;
  void correct(int from_rows, int to_rows, double error);

  std::array<Row, kRows> rows_{};
  double level_cost_;
  std::optional<Step> last_;
  double last_log_seconds_ = 0;  // smoothed
};

}  // namespace qwick
