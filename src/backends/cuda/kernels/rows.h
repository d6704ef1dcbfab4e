#pragma once

#include "backends/cuda/kernels/matrix.h"
#include "backends/cuda/kernels/product.h"
#include "backends/cuda/kernels/step.h"

// Kernels that do little more than move rows. Blocks have kRowThreads threads.
namespace qwick::cuda {

inline constexpr int kRowThreads = 256;

QWICK_BEGIN_ARGUMENTS
struct RepackArguments {
  const std::byte* from;  // blocks of a float format
  std::byte* to;
  int blocks;
  int format;
};

struct EmbedArguments {
  DeviceMatrix table;
  const StepRow* rows;
  const float* pool;
  const int* kept_tokens;
  float* out;
};

struct DeepStackArguments {
  const StepRow* rows;
  const float* pool;
  float* x;
  int width, layer;
};

struct AccumulateArguments {
  const float* values;
  float* x;
  int width;
  int unused;
};

struct ShiftArguments {
  const StepSequence* sequences;
  CacheView slots;
  CacheView log;
  const float* x;  // null if the last hidden states are only loaded
  float* previous;
  int width;
  int unused;
};

// Copies some rows, with the input's norm.
struct PickArguments {
  FloatInput input;
  const int* picked_rows;
  float* out;
};

struct MtpInputArguments {
  FloatInput embedding, hidden, hidden_again;  // the last has no rows of its own
  float* out;
  int streams;  // each row of `hidden` is one of them
  int unused;
};

// Writes each row of `left`, and then that of `right`, to its token's place in a ring.
struct RememberArguments {
  RowPlaces places;
  RingView ring;
  const float *left, *right;
  int left_width;
  int unused;
};

struct CloseArguments {
  const Nanoseconds* clocks;
  Nanoseconds* published;
};
QWICK_END_ARGUMENTS

// The grid has a warp for each block of weights.
Kernel<RepackArguments> repack_kernel();
// The grid has a block for each row.
Kernel<EmbedArguments> embed_kernel();
Kernel<DeepStackArguments> deep_stack_kernel();
Kernel<AccumulateArguments> accumulate_kernel();
Kernel<RememberArguments> remember_kernel();
// These two also need norm_shared_bytes().
Kernel<PickArguments> pick_kernel();
Kernel<MtpInputArguments> mtp_input_kernel();
// The grid is (sequences, blocks that share a sequence's rows).
Kernel<ShiftArguments> shift_kernel();
// It runs as one warp, which stops a step's last clock and copies one clock for each lane.
Kernel<CloseArguments> close_kernel();

}  // namespace qwick::cuda
