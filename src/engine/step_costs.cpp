#include "engine/step_costs.h"

#include <algorithm>
#include <cmath>

namespace qwick {
namespace {

// As on a machine that waits for memory. Beliefs return to these over some hundreds of steps, so that what once
// seemed too dear is tried again.
constexpr double kPriorRowCost = 0.07, kPriorLevelCost = 0.1;
constexpr double kFading = 1.0 / 512;
constexpr double kPriorVariance = 0.15 * 0.15;
constexpr double kNoiseVariance = 0.1 * 0.1;
constexpr double kLargestError = 0.5;  // a step that was descheduled says little
constexpr double kLeastGrowth = 0.01;

}  // namespace

StepCosts::StepCosts() : level_cost_(kPriorLevelCost) {
  for (int row = 0; row < kRows; ++row) rows_[row] = prior(row);
}

StepCosts::Row StepCosts::prior(int row) { return {kPriorRowCost / (1 + kPriorRowCost * row), kPriorVariance}; }

double StepCosts::growth(int from_rows, int to_rows) const {
  double sum = 0;
  for (int row = std::min(from_rows, to_rows); row < std::max(from_rows, to_rows); ++row)
    sum += rows_[index_of(row)].growth;
  return to_rows > from_rows ? sum : -sum;
}

double StepCosts::of(const Step& step) const {
  return std::exp(growth(step.sequences, step.sequences + step.drafts)) + step.levels * level_cost_;
}

// A Kalman update: the rows between the two steps share the error, each by how unsure it is.
void StepCosts::correct(int from_rows, int to_rows, double error) {
  const int first = std::min(from_rows, to_rows), end = std::max(from_rows, to_rows);
  double variance = kNoiseVariance;
  for (int row = first; row < end; ++row) variance += rows_[index_of(row)].variance;
  for (int row = first; row < end; ++row) {
    Row& belief = rows_[index_of(row)];
    const double gain = belief.variance / variance;
    belief.growth = std::max(kLeastGrowth, belief.growth + gain * (to_rows > from_rows ? error : -error));
    belief.variance *= 1 - gain;
  }
}

void StepCosts::observe(const Step& step, double drafting_seconds, double checking_seconds) {
  if (!(checking_seconds > 0)) return interrupt();
  for (int row = 0; row < kRows; ++row) {
    rows_[row] = {std::lerp(rows_[row].growth, prior(row).growth, kFading),
                  std::lerp(rows_[row].variance, kPriorVariance, kFading / 8)};
  }
  level_cost_ = std::lerp(level_cost_, kPriorLevelCost, kFading);

  const int rows = step.sequences + step.drafts;
  double log_seconds = std::log(checking_seconds);
  if (last_ && last_->sequences == step.sequences) {
    const int last_rows = last_->sequences + last_->drafts;
    const auto expected = [&] { return last_log_seconds_ + growth(last_rows, rows); };
    correct(last_rows, rows, std::clamp(log_seconds - expected(), -kLargestError, kLargestError));
    log_seconds = std::lerp(expected(), log_seconds, 0.7);
  }
  last_ = step;
  last_log_seconds_ = log_seconds;

  if (step.levels == 0) return;
  const double plain_seconds = std::exp(log_seconds - growth(step.sequences, rows));
  level_cost_ = std::lerp(level_cost_, std::min(drafting_seconds / step.levels / plain_seconds, 4 * level_cost_), 0.2);
}

}  // namespace qwick
