#include <algorithm>
#include <bit>

#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/kernels/rows.h"

namespace qwick::cuda {

IndexArguments CudaBackend::index_arguments(const IndexerOp& op) {
  const MixerShapes::Indexer& shape = shapes_.attention.indexer;
  queue_.enter(Operation::kIndexer);
  return {.places = row_places(),
          .pool = step_.pool.on_device,
          .keys = {pages_.as<std::byte>() + index_keys_offset(op.layer), page_bytes()},
          .ring = view_of(shapes_.index_ring(op.layer)),
          .q = tensors_[op.q],
          .k = tensors_[op.k],
          .rotations = step_rotations(),
          .q_norm = {tensors_[op.q_norm.weight], op.q_norm.epsilon},
          .k_norm = {tensors_[op.k_norm.weight], op.k_norm.epsilon},
          .chosen = tensors_[op.chosen_blocks],
          .has_overflowed = overflow_flag(op.layer),
          .shape = {shape.block_tokens, shape.blocks},
          .heads = shape.heads,
          .dim = shape.dim,
          .pairs = static_cast<int>(shapes_.attention.rotary.frequencies.size())};
}

void CudaBackend::append_to_index(const IndexerOp& op) {
  const IndexArguments arguments = index_arguments(op);
  queue_.add(index_kernels().append, {{rows()}, kIndexThreads, index_shared_bytes(1, arguments.dim)}, arguments);
  queue_.add(remember_kernel(), {{rows()}, kRowThreads},
             RememberArguments{arguments.places, arguments.ring, arguments.k, arguments.rotations, arguments.dim});
}

void CudaBackend::choose_blocks(const IndexerOp& op) {
  constexpr int kMostScores = 1 << 24;
  IndexArguments arguments = index_arguments(op);
  // The stride is a power of two, so that a growing sequence seldom needs a new CUDA graph.
  const int stride = static_cast<int>(std::bit_ceil<unsigned>(step_.sparse_tokens / arguments.shape.block_tokens));
  const int together = std::min(rows(), kMostScores / stride);
  const int shared_bytes = index_shared_bytes(arguments.heads, arguments.dim);
  arguments.score_stride = stride;
  arguments.scores = more_floats_.get<float>(static_cast<size_t>(together) * stride);
  for (; arguments.first_row < rows(); arguments.first_row += together) {
    const int count = std::min(together, rows() - arguments.first_row);
    if (step_.sparse_tokens > 0) {
      queue_.add(index_kernels().score, {{count, divide_up(stride, kGroupsEach)}, kIndexThreads, shared_bytes},
                 arguments);
    }
    queue_.add(index_kernels().choose, {{count}, kIndexThreads, shared_bytes}, arguments);
  }
}

}  // namespace qwick::cuda
