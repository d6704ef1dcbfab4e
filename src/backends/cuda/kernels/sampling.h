#pragma once

#include "backends/cuda/kernels/step.h"
#include "ops/sampling/logit_adjustment.h"

// These kernels apply the rule of ops/sampling/sampling.h to rows of logits on the device. Only the results go to the
// host.
namespace qwick::cuda {

inline constexpr int kMostAlternatives = 20;

// A list in the step's pool.
struct PoolList {
  int offset, size;
};

struct StepOutput {
  std::uint64_t noise_key;
  float temperature, top_p;
  float reach;  // how far below the best a candidate may lie, in units of the temperature
  int top_k;
  ReplyPenalties penalties;
  PoolList adjustments, drafts, banned;
  PoolList mask;           // a bit for each token that is allowed; empty for all
  int forced, substitute;  // or kNone
  int samples;
  int kept_at;       // its index among the kept tokens, or kNone
  int result_at;     // its index among the results, or kNone
  int next_token;    // the draft token that this output verifies, if any
  int alternatives;  // kNone if no log-probabilities are wanted
  int scored_token;  // kNone for the one that is sampled
};

struct OutputResult {
  int token;  // kNone if the logits are not numbers
  int is_draft_right;
  float logprob;
  int top_tokens[kMostAlternatives];
  float top_logprobs[kMostAlternatives];
};

// A token's key sorts as its logit does. Among equal logits, the lower id has the higher key.
using TokenKey = unsigned long long;

QWICK_BEGIN_ARGUMENTS
struct SamplingArguments {
  const StepOutput* outputs;
  const int* pool;
  const float* logits;
  std::uint32_t* ranks;  // of the adjusted logits, in rows of whole segments
  TokenKey* peaks;       // the best of each run
  int* candidates;
  int* kept_tokens;
  OutputResult* results;
  int vocabulary, segments;
};
QWICK_END_ARGUMENTS

inline constexpr int kRunTokens = 128, kSegmentTokens = 32 * kRunTokens;
inline constexpr int kSamplingThreads = 256, kSamplingSharedBytes = 4 * kSegmentTokens;

// A token is drawn by adjust and then draw. After those, sum_runs and then logprobs score it, and use the ranks' and
// the peaks' memory again.
//
// The grid is (outputs, segments).
Kernel<SamplingArguments> adjust_kernel();
Kernel<SamplingArguments> sum_runs_kernel();
// The grid has a block for each output.
Kernel<SamplingArguments> draw_kernel();
Kernel<SamplingArguments> logprobs_kernel();

}  // namespace qwick::cuda
