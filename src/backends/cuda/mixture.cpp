#include <algorithm>
#include <array>
#include <utility>

#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/kernels/routing.h"
#include "backends/cuda/kernels/rows.h"
#include "base/error.h"

namespace qwick::cuda {
namespace {

void grow_to_hold(const DeviceMatrix& matrix, DeviceMatrix& largest) {
  largest.rows = std::max(largest.rows, matrix.rows);
  largest.columns = std::max(largest.columns, matrix.columns);
  largest.tile_bytes = std::max(largest.tile_bytes, matrix.tile_bytes);
  largest.block_bytes = std::max(largest.block_bytes, matrix.block_bytes);
  largest.header_bytes = std::max(largest.header_bytes, matrix.header_bytes);
}

}  // namespace

void CudaBackend::fill_tables(std::vector<DeviceMlp> experts, const Mixture& mixture, ExpertTables& tables) {
  if (mixture.shared) experts.push_back(tensors_[mixture.shared->expert]);
  auto* next = tables.memory.get<DeviceMatrix>(3 * experts.size());
  const auto upload = [&](DeviceMatrix DeviceMlp::* which) {
    ExpertMatrices result = {.on_device = next};
    std::vector<DeviceMatrix> matrices;
    for (const DeviceMlp& expert : experts) grow_to_hold(matrices.emplace_back(expert.*which), result.largest);
    queue_.upload(next, matrices.data(), sizeof(DeviceMatrix) * matrices.size());
    next += matrices.size();
    return result;
  };
  tables.gate = upload(&DeviceMlp::gate);
  tables.up = upload(&DeviceMlp::up);
  tables.down = upload(&DeviceMlp::down);
  tables.gates_match = std::ranges::all_of(experts, &DeviceMlp::gate_matches);
}

const CudaBackend::ExpertTables& CudaBackend::tables_for(const Mixture& mixture) {
  if (mixture.source != nullptr) {
    fill_tables(tensors_.stream(*mixture.source), mixture, streamed_tables_);
    return streamed_tables_;
  }
  const Matrix key = mixture.experts.empty() ? mixture.shared->gate : mixture.router;
  ExpertTables& tables = expert_tables_.try_emplace(key, queue_).first->second;
  if (tables.down.on_device != nullptr) return tables;
  std::vector<DeviceMlp> experts(mixture.experts.size());
  std::ranges::transform(mixture.experts, experts.begin(), [&](const Mlp& expert) { return tensors_[expert]; });
  fill_tables(std::move(experts), mixture, tables);
  return tables;
}

void CudaBackend::add_from_host(const HostWork& compute, Rows x) {
  queue_.flush();
  const std::span<const float> values = compute();
  auto* on_device = floats_.get<float>(values.size());
  queue_.upload(on_device, values.data(), values.size_bytes());
  queue_.add(accumulate_kernel(), {{rows()}, kRowThreads}, AccumulateArguments{on_device, tensors_[x], width(x)});
}

void CudaBackend::mixture(Rows in, const std::optional<Norm>& norm, const Mixture& mixture, Rows x) {
  const int experts = mixture.expert_count();
  const int width = this->width(x), assignments_each = mixture.experts_per_token + (mixture.shared ? 1 : 0);
  if (experts > kMostExperts || assignments_each > kMostAssignments) {
    fail(ErrorKind::kUnsupported,
         "the model uses {} of {} experts for a token, and the CUDA back end runs up to {} of {}", assignments_each,
         experts, kMostAssignments, kMostExperts);
  }
  queue_.enter(Operation::kMixture);
  const ExpertTables& tables = tables_for(mixture);
  const Input input = {normed_input(in, norm), rows()};

  auto* scores = more_floats_.get<float>(static_cast<size_t>(rows()) * (experts + 1));
  float* shared_scores = mixture.shared ? scores + static_cast<size_t>(rows()) * experts : nullptr;
  std::array<ProductPart, 2> routers{};
  size_t parts = 0;
  if (experts > 0) routers[parts++] = {.weight = tensors_[mixture.router], .out = scores, .out_stride = experts};
  if (mixture.shared) {
    routers[parts++] = {.weight = tensors_[mixture.shared->gate], .out = shared_scores, .out_stride = 1};
  }
  multiplier_.run({input, std::span(routers).first(parts)});

  const int assignments = rows() * assignments_each, group_tokens = Multiplier::group_tokens(input);
  const int groups = std::min(assignments, experts + 1 + assignments / group_tokens);
  auto* books = bookkeeping_.get<std::byte>(assignments * (sizeof(Assignment) + sizeof(ExpertGroup) + sizeof(int)));
  const RouteArguments route = {
      .scores = scores,
      .shared_scores = shared_scores,
      .assignments = reinterpret_cast<Assignment*>(books),
      .groups = reinterpret_cast<ExpertGroup*>(books + assignments * sizeof(Assignment)),
      .input_rows = reinterpret_cast<int*>(books + assignments * (sizeof(Assignment) + sizeof(ExpertGroup))),
      .counter = counters_.get<int>(1),
      .tokens = rows(),
      .experts = experts,
      .chosen = mixture.experts_per_token,
      .renormalizes = mixture.renormalize,
      .group_tokens = group_tokens,
      .group_count = groups};
  queue_.add(route_kernel(), {{divide_up(rows(), kRouteWarps)}, kRouteWarps * kWarpThreads, kRouteSharedBytes}, route);

  const int hidden_width = tables.up.largest.rows;
  auto* results = floats_.get<float>(static_cast<size_t>(assignments) * (width + hidden_width));
  float* hidden = results + static_cast<size_t>(assignments) * width;
  ProductPart part = {.weight = tables.up.largest, .out = hidden, .out_stride = hidden_width};
  Product product = {.input = {input.floats, rows(), route.input_rows},
                     .parts = {&part, 1},
                     .epilogue = Epilogue::kGate,
                     .gate = tables.gate.largest,
                     .gates_match = tables.gates_match,
                     .experts = {tables.up.on_device, tables.gate.on_device, route.groups},
                     .groups = groups,
                     .group_tokens = group_tokens,
                     .assignments_each = assignments_each};
  multiplier_.run(product);
  part = {.weight = tables.down.largest, .out = results, .out_stride = width};
  product.input = {{.rows = hidden, .width = hidden_width}, rows()};
  product.epilogue = Epilogue::kStore;
  product.experts = {.weights = tables.down.on_device, .groups = route.groups};
  product.follows_routing = false;
  multiplier_.run(product);
  queue_.add(combine_kernel(), {{rows(), divide_up(width, 4 * kCombineThreads)}, kCombineThreads},
             CombineArguments{route.assignments, results, tensors_[x], width, assignments_each});
}

}  // namespace qwick::cuda
