#pragma once

#include "backends/cuda/kernels/kernel.h"

// A batch as the kernels see it. Lists whose length changes from step to step lie in one pool of words and are named by
// their offset, so that steps of one shape have the same addresses and share a graph.
namespace qwick::cuda {

inline constexpr int kNone = -1;
// Sequences with at most this many rows take the kernels that are built for decoding.
inline constexpr int kShortSequenceRows = 16;

// The tokens that a deferred step or a step of a chain samples are kept on the GPU. The host refers to each by a
// placeholder token: a negative id that encodes its index among them.
constexpr int placeholder_for(int index) { return ~index; }
constexpr int real_token(int token, const int* kept_tokens) { return token >= 0 ? token : kept_tokens[~token]; }

struct StepRow {
  int token;
  int sequence;  // among the step's
  int position[3];
  int page, page_offset;  // of its key and value
  int embedding;          // in the pool, or kNone
  int deep_stack, deep_stack_floats;
};

struct StepSequence {
  int first_row, rows, past;
  int pages;  // in the pool
  int slot;
  int drafts, drafts_in_log;
  int accepted, accepted_in_log;
  int first_chunk;  // of a long sequence, among the step's DeltaNet chunks
};

// A run of one sequence's queries or tokens.
struct SequencePart {
  StepSequence sequence;
  int first;
};

QWICK_BEGIN_ARGUMENTS
// Pages or slots, as one layer sees them.
struct CacheView {
  std::byte* first;
  size_t stride;
};

// A Ring of ops/operations.h.
struct RingView {
  CacheView slots;
  int width, rows;
};

// Tells a kernel which token of which sequence a row is.
struct RowPlaces {
  const StepRow* rows;
  const StepSequence* sequences;
};
QWICK_END_ARGUMENTS

}  // namespace qwick::cuda
