#pragma once

#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "engine/sequence.h"
#include "engine/step_costs.h"

namespace qwick {

double steady_seconds();

struct Speculation {
  std::optional<int> depth = 0;  // If unset, the depth is chosen for the best speed.
  // The model's MTP head, if it has one: see Decoder::draft().
  std::function<void(const Batch&, int level)> draft;
  std::function<double()> clock = steady_seconds;
  bool may_defer = true;  // See Batch::Deferral.
};

// Decides how many tokens each decoding sequence drafts and from which source, and runs the MTP head for those that use
// it. Nothing that it decides can change a reply.
class Speculator {
 public:
  explicit Speculator(Speculation options);

  // These three come in order: once the step's other rows have been shared out, before it runs, and after it has run.
  void choose_drafts(std::list<Sequence>& sequences, int spare_rows);
  void run_mtp_head();
  void observe(const Batch& batch);

  // A chain of steps hides the host's time, but has no drafts. This says whether drafts have lately promised more.
  bool is_drafting_worthwhile() const;
  // Takes the place of choose_drafts() and run_mtp_head() for a step that extends a chain, and keeps the estimates up
  // to date.
  void forgo_drafts(std::list<Sequence>& sequences);

 private:
  struct Plan {
    Sequence* sequence;
    int most;
    DraftSource source;
    int depth = 0;
    double chance = 1;  // the probability that all of its drafts are accepted
  };

  void list_plans(std::list<Sequence>& sequences);
  void choose_for_speed(int rows);
  void take_rows();
  DraftSource better_source(const Plan& plan) const;
  double choose_depths(std::span<Plan> plans, int rows) const;
  void explore_depths();

  Speculation options_;
  StepCosts costs_;
  std::vector<Plan> plans_;
  Batch batch_;
  Batch::Deferral deferral_;
  StepCosts::Step step_;
  double drafting_start_ = 0, verifying_start_ = 0;
  bool has_chosen_ = false;  // for the step that is being put together
  int drafting_steps_ = 0;   // the number of consecutive steps with drafts
  int variations_ = 0;
  double recent_gain_ = 1;  // a moving average of the speed-ups that drafts have promised
};

}  // namespace qwick
