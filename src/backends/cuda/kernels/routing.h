#pragma once

#include "backends/cuda/kernels/product.h"

// Sends each token on its visits to experts, and adds up what comes back. A shared expert is the last of the experts,
// and the last visit of every token.
namespace qwick::cuda {

inline constexpr int kMostExperts = 512, kMostVisits = kWarpThreads;
inline constexpr int kRouteWarps = 8;

QWICK_BEGIN_ARGUMENTS
// One for each token and visit.
struct Visit {
  int expert;
  int row;  // of the experts' hidden values and results
  float weight;
};

struct RouteArguments {
  const float* scores;         // [token][expert]
  const float* shared_scores;  // or null
  Visit* visits;
  ExpertGroup* groups;  // those that are not needed get a count of zero
  int* input_rows;
  int* counter;
  int tokens, experts, chosen;
  int renormalizes;
  int group_tokens;  // at most; 1 makes each visit a group without any sorting
  int group_count;
};

struct CombineArguments {
  const Visit* visits;
  const float* results;
  float* x;
  int width, visits_each;
};
QWICK_END_ARGUMENTS

// A warp for each token.
Kernel<RouteArguments> route_kernel();
inline constexpr int kRouteSharedBytes = 3 * 4 * (kMostExperts + 2);

// The grid is (tokens, runs of four floats for each thread).
Kernel<CombineArguments> combine_kernel();
inline constexpr int kCombineThreads = 128;

}  // namespace qwick::cuda
