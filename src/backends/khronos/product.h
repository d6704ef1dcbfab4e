#pragma once

#include "backends/khronos/recorder.h"
#include "backends/khronos/tensors.h"

// The launches of the product kernels, and how they are laid out over work groups.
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
  int assignments_per_token = 1;
};

// The tokens that a product is for.
struct Tokens {
  int count = 0;
  bool is_short_step = false;
  Tiling tiling;
  ExpertJobs experts;  // empty if the matrix is no expert's
};

// A product's input, as its kernel reads it.
struct Operand {
  Range x;  // rows as long as the matrix's
  bool has_row_for_each_assignment = false;
  bool is_scaled = false;  // by the matrix's column scales
  bool is_integer = false;
};

struct Product {
  Range result;
  int epilogue = kStore;
  Range bias;
  const DeviceMatrix* weight = nullptr;
};

void launch_product(Recorder& recorder, const Operand& operand, const Product& product, const Tokens& tokens);

// Returns among how many work groups the columns of a matrix should be split, if its product runs alone. That depends
// on the matrix and not on the tokens, so that a token's bits are the same in any short step.
int choose_splits(const Tuning& tuning, const DeviceMatrix& weight);
// The splits leave their sums in `scratch`, and a second launch adds those up.
void launch_split_product(Recorder& recorder, Arena& scratch, const Operand& operand, const Product& product,
                          const Tokens& tokens, int splits);

}  // namespace qwick::khronos
