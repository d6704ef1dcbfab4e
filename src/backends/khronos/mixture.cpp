#include <algorithm>
#include <numeric>

#include "backends/khronos/khronos_backend.h"
#include "base/error.h"

namespace qwick::khronos {

ExpertJobs KhronosBackend::add_sorting(const Mixture& mixture, Range assignments, Tiling tiling) {
  const int experts = mixture.expert_count();
  const int count = rows() * mixture.experts_per_token;
  // Each expert's last job may be partly filled.
  const ExpertJobs jobs = {.jobs = scratch_.take(assignments.size),
                           .order = scratch_.take<int>(max_rows_, mixture.experts_per_token),
                           .count = std::min(count, count / tiling.tokens + experts)};
  recorder_.launch({"sort_assignments"}, {1, 1, 1}, {assignments, jobs.order, jobs.jobs},
                   SortArguments{experts, count, tiling.tokens, jobs.count});
  return jobs;
}

void KhronosBackend::add_routed_experts(Range input, const Mixture& mixture, Range weights, Range results) {
  const int experts = mixture.expert_count(), choices = mixture.experts_per_token;
  const Range scores = scratch_rows(experts), assignments = scratch_.take<Job>(max_rows_, choices);
  add_product(mixture.router, input, {scores}, rows());
  recorder_.launch({"route", with_subgroups()}, {rows(), 1, 1}, {scores, assignments, weights},
                   RouteArguments{experts, choices, mixture.renormalize});

  // Streamed experts replace those of the last layer, whose kernels must have run by then.
  if (mixture.source != nullptr) recorder_.submit([&] { mixture.source->request_all(); });
  const auto& [gate, up, down] =
      mixture.source != nullptr ? tensors_.stream(*mixture.source) : tensors_.of_experts(mixture.experts);
  const Tiling tiling = choose_tiling(device_->facts(), rows(), divide_up(rows() * choices, experts));
  ExpertJobs jobs = {.jobs = assignments, .count = rows() * choices};
  if (tiling.tokens > 1) jobs = add_sorting(mixture, assignments, tiling);
  jobs.least_each = 1.0 * rows() * choices / tiling.tokens / experts;
  jobs.assignments_per_token = choices;
  multiplier_.mlp({input}, {gate, up, down}, results, kStore, {rows(), rows() <= kMostNarrowRows, tiling, jobs});
}

void KhronosBackend::mixture(Rows in, const std::optional<Norm>& norm, const Mixture& mixture, Rows x) {
  const int experts = mixture.expert_count(), choices = mixture.experts_per_token, width = this->width(x);
  if (experts > kMostExperts || choices > kThreads) {
    fail(ErrorKind::kUnsupported, "the model chooses {} of {} experts, and the {} back end runs up to {} of {}",
         choices, experts, device_->facts().api, kThreads, kMostExperts);
  }
  const Range input = normed(in, norm), weights = scratch_rows(choices);
  const Range of_assignments = scratch_rows(static_cast<size_t>(choices) * width);
  if (choices > 0) add_routed_experts(input, mixture, weights, of_assignments);

  // The shared expert's first products read only the input, so they may run beside the routed experts' last.
  Range shared_gates, of_shared;
  if (mixture.shared) {
    shared_gates = scratch_rows(1);
    of_shared = scratch_rows(width);
    if (choices > 0) recorder_.overlap();
    add_product(mixture.shared->gate, input, {shared_gates}, rows());
    recorder_.overlap();
    add_mlp({input}, mixture.shared->expert, of_shared, kStore);
  }
  recorder_.launch({"combine"}, {divide_up(width / 4, kThreads), rows(), 1},
                   {weights, of_assignments, shared_gates, of_shared, tensors_[x]},
                   CombineArguments{width, choices, mixture.shared.has_value()});
}

void KhronosBackend::add_from_host(const HostWork& compute, Rows x) {
  std::span<const float> values;
  recorder_.submit([&] { values = compute(); });
  scratch_.rewind();
  const Range on_device = scratch_rows(width(x));
  recorder_.write(std::as_bytes(values), on_device);
  indices_.resize(rows());
  std::iota(indices_.begin(), indices_.end(), 0);
  recorder_.launch({"add_rows"}, {rows(), 1, 1}, {on_device, recorder_.stage(indices_), tensors_[x]},
                   WidthArguments{width(x)});
}

}  // namespace qwick::khronos
