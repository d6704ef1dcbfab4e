#pragma once

#include "backends/khronos/recorder.h"
#include "backends/khronos/tensors.h"

namespace qwick::khronos {

// Steps of up to this many rows take the kernels that are built for decoding, in which a token's bits do not depend on
// the rest of the step. The number allows for 16 sequences and their drafts.
inline constexpr int kMostNarrowRows = 48;

// How a product's tokens are dealt out to work groups.
struct Tiling {
  bool is_wide = false;
  int tokens = 1;  // of a group
};
// `tokens` is how many a matrix can expect in a step of `step_rows`.
Tiling choose_tiling(const DeviceFacts& device, int step_rows, int tokens);

// Which tokens go to which experts.
struct ExpertJobs {
  Range jobs;
  Range order;  // empty if the token-expert pairs are not sorted by expert
  int count = 0;
  double least_each = 0;  // how many jobs an expert is sure to have on average, since some of `count` may be empty
  int assignments_per_input = 1;
};

struct Product {
  Range x;  // rows as long as the matrix's
  Range result;
  int epilogue = kStore;
  Range bias;
};

// Makes the input that a rotated matrix's product takes. For a matrix that is no expert's, each token is a job.
void launch_rotation(Recorder& recorder, const DeviceMatrix& matrix, Range x, Range result, const ExpertJobs& jobs);
void launch_product(Recorder& recorder, const DeviceMatrix& matrix, const Product& product, int tokens, Tiling tiling);
void launch_product(Recorder& recorder, const DeviceMatrix& experts, const Product& product, const ExpertJobs& jobs,
                    Tiling tiling);

}  // namespace qwick::khronos
