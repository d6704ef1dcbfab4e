#include "engine/speculator.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

namespace qwick {
namespace {

// Estimates are noisy, so drafts are made only if they promise at least this speed-up.
constexpr double kLeastGain = 1.03;
// This is the speed-up that a chain of steps is assumed to give: it hides 50 microseconds of the host's for each 1.6 ms
// of the GPU's.
constexpr double kGainOfChains = 1.03;
// The number of drafting steps between two varied steps doubles each time, up to 2 to this power.
constexpr int kRarestVariation = 5;

}  // namespace

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Speculator::Speculator(Speculation options) : options_(std::move(options)) {
  batch_.tokens.reserve(kMaxStepDrafts);
  batch_.positions.reserve(kMaxStepDrafts);
  batch_.sequences.reserve(kMaxStepDrafts);
  batch_.outputs.reserve(kMaxStepDrafts);
}

void Speculator::choose_drafts(std::list<Sequence>& sequences, int spare_rows) {
  if (options_.depth == 0) return;
  list_plans(sequences);
  int rows = std::min(spare_rows, kMaxStepDrafts);
  if (options_.depth) {
    for (Plan& plan : plans_) {
      const Drafts& drafts = plan.sequence->drafts();
      if (drafts.jump_length() > (options_.draft ? 1 : 0))
        plan = {plan.sequence, drafts.jump_length(), DraftSource::kConstraint};
      if (plan.source != DraftSource::kContext || drafts.has_ngram_match())
        plan.depth = std::min({*options_.depth, plan.most, rows});
      rows -= plan.depth;
    }
  } else {
    choose_for_speed(rows);
    explore_depths();
  }
  take_rows();
  has_chosen_ = true;
}

bool Speculator::is_drafting_worthwhile() const {
  return options_.depth ? *options_.depth > 0 : recent_gain_ > kGainOfChains;
}

void Speculator::forgo_drafts(std::list<Sequence>& sequences) {
  if (options_.depth) return;
  list_plans(sequences);
  choose_for_speed(kMaxStepDrafts);
  for (Plan& plan : plans_) plan.depth = 0;
  take_rows();
  drafting_start_ = verifying_start_ = options_.clock();
}

void Speculator::list_plans(std::list<Sequence>& sequences) {
  plans_.clear();
  for (Sequence& sequence : sequences) {
    if (!sequence.is_decoding() || sequence.awaits_constraint()) continue;
    plans_.push_back(
        {&sequence, sequence.prepare_drafts(), options_.draft ? DraftSource::kMtp : DraftSource::kContext});
  }
}

void Speculator::choose_for_speed(int rows) {
  constexpr double kNewestWeight = 1.0 / 8;
  for (Plan& plan : plans_) plan.source = better_source(plan);
  const double gain = choose_depths(plans_, rows);
  recent_gain_ += kNewestWeight * ((std::ranges::any_of(plans_, &Plan::depth) ? gain : 1) - recent_gain_);
}

void Speculator::take_rows() {
  step_ = {.sequences = static_cast<int>(plans_.size())};
  for (Plan& plan : plans_) {
    plan.depth = plan.sequence->take_draft_rows(plan.source, plan.depth);
    step_.drafts += plan.depth;
    if (plan.source == DraftSource::kMtp) step_.levels = std::max(step_.levels, plan.depth);
  }
}

// Chooses the source of drafts that would gain most if the sequence had the step to itself.
DraftSource Speculator::better_source(const Plan& plan) const {
  const bool has_jump = plan.sequence->drafts().jump_length() > 0;
  if (!options_.draft && !has_jump) return DraftSource::kContext;
  const auto gain_from = [&](DraftSource source) {
    Plan alone = {plan.sequence, plan.most, source};
    return source == DraftSource::kMtp && !options_.draft ? 0 : choose_depths({&alone, 1}, kMaxStepDrafts);
  };
  return std::ranges::max({DraftSource::kContext, DraftSource::kConstraint, DraftSource::kMtp}, {}, gain_from);
}

// Adds the likeliest draft again and again, and keeps as many as give the most tokens a second. Returns the gain.
double Speculator::choose_depths(std::span<Plan> plans, int rows) const {
  const auto next_chance = [](const Plan& plan) {
    return plan.depth < plan.most ? plan.chance * plan.sequence->drafts().acceptance_rate(plan.source, plan.depth) : 0;
  };
  std::array<Plan*, kMaxStepDrafts> added{};
  StepCosts::Step step = {.sequences = static_cast<int>(plans.size())};
  double accepted = 0, best_gain = kLeastGain;
  int best_count = 0;
  while (step.drafts < rows && !plans.empty()) {
    Plan& plan = *std::ranges::max_element(plans, {}, next_chance);
    if (next_chance(plan) == 0) break;
    accepted += plan.chance = next_chance(plan);
    ++plan.depth;
    added[step.drafts++] = &plan;
    if (plan.source == DraftSource::kMtp) step.levels = std::max(step.levels, plan.depth);
    const double gain = (1 + accepted / step.sequences) / costs_.of(step);
    if (gain <= best_gain) continue;
    best_gain = gain;
    best_count = step.drafts;
  }
  while (step.drafts > best_count) --added[--step.drafts]->depth;
  return best_gain;
}

// The cost of drafts can be measured only against a step with fewer of them, so now and then a step gets no drafts, or
// half as many.
void Speculator::explore_depths() {
  drafting_steps_ = std::ranges::any_of(plans_, &Plan::depth) ? drafting_steps_ + 1 : 0;
  if (drafting_steps_ <= 1 << std::min(variations_, kRarestVariation)) return;
  drafting_steps_ = 0;
  for (Plan& plan : plans_) plan.depth = variations_ % 2 == 0 ? 0 : plan.depth / 2;
  variations_ += variations_ > kRarestVariation ? -1 : 1;
}

void Speculator::run_mtp_head() {
  if (!std::exchange(has_chosen_, false)) return;
  drafting_start_ = options_.clock();
  std::erase_if(plans_, [](const Plan& plan) { return plan.source != DraftSource::kMtp; });
  std::ranges::sort(plans_, std::greater(), &Plan::depth);  // Only the batch's last rows may drop out.
  deferral_ = {};
  batch_.deferral = options_.may_defer ? &deferral_ : nullptr;
  for (int level = 0; level < step_.levels; ++level) {
    batch_.clear();
    for (const Plan& plan : plans_) {
      if (level < plan.depth) plan.sequence->ask_for_draft(batch_, level);
    }
    options_.draft(batch_, level);
  }
  verifying_start_ = options_.clock();
}

void Speculator::observe(const Batch& batch) {
  if (options_.depth) return;
  if (step_.sequences == 0 || batch.rows() != step_.sequences + step_.drafts) {
    costs_.interrupt();
  } else {
    // A step that extends a chain is timed differently, so it is compared with no other. It still ages the estimates.
    if (batch.link > 0) costs_.interrupt();
    costs_.observe(step_, verifying_start_ - drafting_start_ + deferral_.seconds,
                   options_.clock() - verifying_start_ - deferral_.seconds);
    if (batch.link > 0) costs_.interrupt();
  }
  step_.sequences = 0;
}

}  // namespace qwick
