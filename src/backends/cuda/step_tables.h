#pragma once

#include <array>
#include <deque>
#include <vector>

#include "backends/cuda/kernels/sampling.h"
#include "backends/cuda/kernels/step.h"
#include "backends/cuda/queue.h"
#include "ops/draft_log_index.h"
#include "ops/operations.h"

namespace qwick::cuda {

// A list that the host builds and the kernels read.
template <class T>
struct Table {
  std::vector<T> items;
  const T* on_device = nullptr;

  int size() const { return static_cast<int>(items.size()); }
};

// Two steps of a chain are under way at once, so each has places of its own among the results.
inline int place_of_result(const Batch& batch, int output) {
  return batch.link ? ~batch.placeholder_of(output) : output;
}

// Builds the tables that describe a batch to the kernels, and uploads them in one copy.
class StepTables {
 public:
  explicit StepTables(Queue& queue) : queue_(queue) {}

  void upload(const Batch& batch, const MixerShapes& shapes, const DraftLogIndex& drafts);

  Table<StepRow> rows;
  Table<StepSequence> sequences;
  Table<SequencePart> short_queries, long_queries;  // the long ones with the most keys first
  Table<SequencePart> sparse_queries;               // of the sequences that are too long to attend to whole
  Table<StepSequence> short_sequences, long_sequences;
  Table<SequencePart> chunks;
  Table<int> output_rows;
  Table<StepOutput> outputs;
  Table<int> pool;

  // These are maxima over the short sequences. The count of tokens includes accepted drafts.
  int short_part_queries = 0, short_keys = 0, short_tokens = 0;
  int sparse_tokens = 0;  // of the longest sparse sequence

 private:
  struct UploadBuffers {
    explicit UploadBuffers(Queue& queue)
        : staging{Buffer(queue, MemoryKind::kPinned), Buffer(queue, MemoryKind::kPinned)}, memory(queue) {}
    // The steps of a chain take turns, since the GPU may not yet have fetched the tables of the one before.
    std::array<Buffer, 2> staging;
    Buffer memory;
  };

  template <class T>
  PoolList add_to_pool(std::span<const T> values);
  void add_sequence(const Batch& batch, const Batch::Sequence& sequence, const MixerShapes& shapes,
                    const DraftLogIndex& drafts);
  PoolList add_mask(const TokenMask* mask);
  void add_output(const Batch& batch, const Batch::Output& output);
  template <class Visit>
  void for_each_table(const Visit& visit);

  Queue& queue_;
  std::deque<UploadBuffers> upload_buffers_;  // one for each of the steps that run together
  int next_kept_draft_ = 0;
  const TokenMask* last_mask_ = nullptr;
  PoolList last_mask_words_{};
};

}  // namespace qwick::cuda
