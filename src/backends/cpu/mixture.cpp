#include <algorithm>
#include <limits>
#include <numeric>

#include "backends/cpu/cpu_backend.h"

namespace qwick::cpu {
namespace {

int visits_per_row(const Mixture& mixture) { return mixture.experts_per_token + (mixture.shared ? 1 : 0); }

}  // namespace

void CpuBackend::mixture(Rows x, const Norm& norm, const Mixture& mixture) {
  profiler_.enter(Operation::kMixture);
  const float* input = norm_rows(x, norm);
  route(mixture, input);
  group_visits(mixture);
  const float* results = run_experts(mixture, input);

  // A row's results are added in the order of its experts' ranks. The order in which the experts ran depends on the
  // batch, and would change the rounding.
  const int size = width(x), visits = visits_per_row(mixture);
  workers_.for_each_small(batch().rows(), [&](int index) {
    for (const Visit& visit : std::span(visits_).subspan(index * visits, visits)) {
      kernels().add_scaled(results + static_cast<size_t>(visit.place) * size, visit.weight, size, row(x, index));
    }
  });
}

void CpuBackend::route(const Mixture& mixture, const float* input) {
  const int rows = batch().rows(), experts = static_cast<int>(mixture.experts.size());
  auto* all_scores = results_.get<float>(static_cast<size_t>(rows) * (experts + 1));
  float* shared_scores = all_scores + rows * experts;
  products_ = {{.weight = &matrix(mixture.router), .input = input, .tokens = rows, .output = all_scores}};
  if (mixture.shared) {
    products_.push_back(
        {.weight = &matrix(mixture.shared->gate), .input = input, .tokens = rows, .output = shared_scores});
  }
  multiplier_.run(products_);

  visits_.resize(rows * visits_per_row(mixture));
  workers_.for_each_small(rows, [&](int index) {
    const std::span scores(all_scores + index * experts, experts);
    Visit* visits = &visits_[index * visits_per_row(mixture)];
    const std::span chosen(visits, mixture.experts_per_token);
    const float largest = std::ranges::max(scores);
    float total = 0;
    for (Visit& visit : chosen) {
      const auto best = std::ranges::max_element(scores);
      visit = {static_cast<int>(best - scores.begin()), std::exp(*best - largest)};
      total += visit.weight;
      *best = -std::numeric_limits<float>::infinity();
    }
    if (!mixture.renormalize) {
      for (const float score : scores) total += std::exp(score - largest);
    }
    for (Visit& visit : chosen) visit.weight /= total;
    if (mixture.shared) visits[chosen.size()] = {experts, sigmoid(shared_scores[index])};
  });
}

// Groups the token-expert pairs by expert with a counting sort, so that each expert's weights are read once for all of
// its rows.
void CpuBackend::group_visits(const Mixture& mixture) {
  expert_starts_.assign(mixture.experts.size() + 2, 0);
  for (Visit& visit : visits_) visit.place = expert_starts_[visit.expert + 1]++;
  std::partial_sum(expert_starts_.begin(), expert_starts_.end(), expert_starts_.begin());
  visitor_rows_.resize(visits_.size());
  for (size_t index = 0; index < visits_.size(); ++index) {
    Visit& visit = visits_[index];
    visit.place += expert_starts_[visit.expert];
    visitor_rows_[visit.place] = static_cast<int>(index) / visits_per_row(mixture);
  }
}

// Returns a row of results for each token-expert pair, in the grouped order of Visit::place.
const float* CpuBackend::run_experts(const Mixture& mixture, const float* input) {
  const size_t size = matrix(mixture.router).columns, routed_width = matrix(mixture.experts[0].up).rows;
  const size_t shared_width = mixture.shared ? matrix(mixture.shared->expert.up).rows : 0;
  auto* hidden = hidden_.get<float>(batch().rows() * (mixture.experts_per_token * routed_width + shared_width));
  auto* results = results_.get<float>(visits_.size() * size);
  const auto run_visited = [&](const auto& product_for) {
    products_.clear();
    for (size_t expert = 0; expert <= mixture.experts.size(); ++expert) {
      const int first = expert_starts_[expert], tokens = expert_starts_[expert + 1] - first;
      if (tokens == 0) continue;
      const Mlp& mlp = expert < mixture.experts.size() ? mixture.experts[expert] : mixture.shared->expert;
      products_.push_back(product_for(mlp, first, tokens));
    }
    multiplier_.run(products_);
  };

  run_visited([&](const Mlp& mlp, int first, int tokens) {
    return Product{.weight = &matrix(mlp.up),
                   .gate = &matrix(mlp.gate),
                   .input = input,
                   .input_rows = &visitor_rows_[first],
                   .tokens = tokens,
                   .output = hidden + first * routed_width};
  });
  run_visited([&](const Mlp& mlp, int first, int tokens) {
    return Product{.weight = &matrix(mlp.down),
                   .input = hidden + first * routed_width,
                   .tokens = tokens,
                   .output = results + first * size};
  });
  return results;
}

}  // namespace qwick::cpu
