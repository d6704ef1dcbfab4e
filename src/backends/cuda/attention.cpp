#include <algorithm>
#include <bit>
#include <utility>

#include "backends/cuda/cuda_backend.h"
#include "base/error.h"

namespace qwick::cuda {
namespace {

// This many parts are enough to fill a GPU. The limit bounds the memory for the splits' sums, however many sequences
// run.
constexpr int kPartsInLaunch = 32;

size_t split_attention_bytes(const MixerShapes::Attention& shape) {
  return sizeof(float) * kPartsInLaunch * shape.kv_heads * kWarpQueries * kMostSplits * partial_floats(shape.head_dim);
}

}  // namespace

void CudaBackend::add_attention_to(Footprint& footprint, const MixerShapes::Attention& shape) {
  if (shape.layers == 0) return;
  if (attention_kernels(shape.head_dim).append.entry == nullptr) {
    fail(ErrorKind::kUnsupported, "the model's head_dim is {}, and the CUDA back end runs 32, 64, 96, 128 and 256",
         shape.head_dim);
  }
  footprint.page_bytes =
      static_cast<size_t>(shape.layers) * shape.kv_heads * page_part_bytes(shape.head_dim) + shape.index_page_bytes();
  footprint.scratch_bytes += split_attention_bytes(shape);
}

void CudaBackend::configure_attention() {
  const MixerShapes::Attention& shape = shapes_.attention;
  attention_kernels_ = attention_kernels(shape.head_dim);
  const size_t pairs = shape.rotary.frequencies.size();
  queue_.upload(frequencies_.get<float>(pairs), shape.rotary.frequencies.data(), sizeof(float) * pairs);
  queue_.upload(axes_.get<std::uint8_t>(pairs), shape.rotary.axes.data(), pairs);
}

const float* CudaBackend::step_rotations() {
  const Rotary& rotary = shapes_.attention.rotary;
  const auto pairs = static_cast<int>(rotary.frequencies.size());
  auto* rotations = rotations_.get<float>(size_t{2} * pairs * max_rows_);
  if (!std::exchange(has_rotations_, true)) {
    queue_.add(rotation_kernel(), {{rows()}, kWarpThreads},
               RotationArguments{step_.rows.on_device, frequencies_.as<float>(), axes_.as<std::uint8_t>(), rotations,
                                 pairs, rotary.magnitude});
  }
  return rotations;
}

AttentionArguments CudaBackend::attention_arguments(const AttentionOp& op) {
  const MixerShapes::Attention& shape = shapes_.attention;
  queue_.enter(Operation::kAttention);
  const auto resolve = [&](const std::optional<Norm>& norm) {
    return norm ? HeadNorm{tensors_[norm->weight], norm->epsilon} : HeadNorm{};
  };
  return {.rows = step_.rows.on_device,
          .pool = step_.pool.on_device,
          .pages = {pages_.as<std::byte>() +
                        static_cast<size_t>(op.layer) * shape.kv_heads * page_part_bytes(shape.head_dim),
                    page_bytes()},
          .q = tensors_[op.q],
          .k = tensors_[op.k],
          .v = tensors_[op.v],
          .rotations = step_rotations(),
          .q_norm = resolve(op.q_norm),
          .k_norm = resolve(op.k_norm),
          .out = tensors_[op.out],
          .has_overflowed = overflow_flag(op.layer),
          .heads = shape.heads,
          .kv_heads = shape.kv_heads,
          .query_stride = shape.query_stride(),
          .pairs = static_cast<int>(shape.rotary.frequencies.size()),
          .first_key = op.skips_first_token ? 1 : 0,
          .appends = batch_->visible_tokens == 0,
          .fewest_keys = batch_->visible_tokens};
}

void CudaBackend::add_append(const AttentionArguments& arguments) {
  const int heads = 2 * arguments.kv_heads + (arguments.queries != nullptr ? arguments.heads : 0);
  queue_.add(attention_kernels_.append, {{rows(), divide_up(heads, kAppendWarps)}, kAppendWarps * kWarpThreads},
             arguments);
}

void CudaBackend::append_to_cache(const AttentionOp& op) { add_append(attention_arguments(op)); }

void CudaBackend::attention(const AttentionOp& op) {
  const MixerShapes::Attention& shape = shapes_.attention;
  AttentionArguments arguments = attention_arguments(op);
  for (const Batch::Sequence& sequence : batch_->sequences) {
    const std::uint64_t keys = shape.indexer.visible(sequence.past + sequence.rows);
    const std::uint64_t pairs = (keys + shape.indexer.visible(sequence.past + 1)) * sequence.rows / 2;
    queue_.work().bytes += keys * (page_bytes() / shape.layers / kPageTokens);
    queue_.work().float_multiply_adds += 2 * pairs * shape.heads * shape.head_dim;
  }

  if (step_.sparse_queries.size() > 0) {
    add_append(arguments);
    arguments.appends = 0;
    arguments.chosen_blocks = tensors_[op.chosen_blocks];
    arguments.sparse = {shape.indexer.block_tokens, shape.indexer.blocks};
    arguments.part_queries = std::min(kWarpQueries, shape.heads / shape.kv_heads);
    add_split_attention(attention_kernels_.attend_sparse, arguments, step_.sparse_queries,
                        shape.indexer.dense_tokens());
  }

  if (step_.long_queries.size() > 0) {
    arguments.parts = step_.long_queries.on_device;
    arguments.queries = halves_.get<Half>(static_cast<size_t>(rows()) * shape.heads * shape.head_dim);
    add_append(arguments);
    queue_.add(attention_kernels_.attend_long,
               {{shape.kv_heads, step_.long_queries.size()},
                kLongWarps * kWarpThreads,
                kLongStages * page_part_bytes(shape.head_dim)},
               arguments);
  }
  if (step_.short_queries.size() > 0) {
    if (step_.long_queries.size() > 0) arguments.appends = 0;
    arguments.part_queries = step_.short_part_queries;
    const bool is_small = queue_.tuning().small_attention != 0;
    add_split_attention(is_small ? attention_kernels_.attend_short_small : attention_kernels_.attend_short, arguments,
                        step_.short_queries, step_.short_keys);
  }
}

void CudaBackend::add_split_attention(Kernel<AttentionArguments> kernel, AttentionArguments arguments,
                                      const Table<SequencePart>& parts, int keys) {
  const MixerShapes::Attention& shape = shapes_.attention;
  // The number of splits is rounded up to a power of two, so that a growing sequence seldom needs a new CUDA graph.
  const unsigned spans = divide_up(keys, kSpanPages * kPageKeys);
  const int splits = std::min<int>(kMostSplits, std::bit_ceil(spans));
  const size_t tasks = static_cast<size_t>(std::min(kPartsInLaunch, parts.size())) * shape.kv_heads;
  arguments.partials = floats_.get<float>(tasks * arguments.part_queries * splits * partial_floats(shape.head_dim));
  arguments.counters = counters_.get<int>(tasks);
  for (int first = 0; first < parts.size(); first += kPartsInLaunch) {
    arguments.parts = parts.on_device + first;
    queue_.add(kernel,
               {{std::min(kPartsInLaunch, parts.size() - first), shape.kv_heads, splits},
                kShortThreads,
                short_attention_shared_bytes(shape.head_dim, arguments.part_queries)},
               arguments);
  }
}

}  // namespace qwick::cuda
