#include "backends/cuda/step_tables.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/cuda/kernels/attention.h"
#include "backends/cuda/kernels/delta_net.h"
#include "base/error.h"
#include "ops/sampling/noise.h"

namespace qwick::cuda {

static_assert(kPageKeys == kPageTokens);
static_assert(kMaxDraftDepth < kShortSequenceRows, "only the short kernels know drafts");

template <class T>
PoolList StepTables::add_to_pool(std::span<const T> values) {
  const int offset = pool.size();
  pool.items.resize(offset + values.size_bytes() / sizeof(int));
  std::ranges::copy(std::as_bytes(values), reinterpret_cast<std::byte*>(pool.items.data() + offset));
  return {offset, static_cast<int>(values.size())};
}

// The pool comes last, since its size is no part of a step's shape.
template <class Visit>
void StepTables::for_each_table(const Visit& visit) {
  [&](auto&... tables) { (visit(tables), ...); }(rows, sequences, short_queries, long_queries, sparse_queries,
                                                 short_sequences, long_sequences, chunks, output_rows, outputs, pool);
}

void StepTables::add_sequence(const Batch& batch, const Batch::Sequence& sequence, const MixerShapes& shapes,
                              const DraftLogIndex& drafts) {
  const int end = sequence.past + sequence.rows;
  StepSequence step = {.first_row = sequence.first_row,
                       .rows = sequence.rows,
                       .past = sequence.past,
                       .pages = add_to_pool(sequence.pages.first(pages_for(batch.keys_of(sequence)))).offset,
                       .slot = sequence.slot,
                       .drafts = sequence.drafts,
                       .drafts_in_log = drafts.of_drafts(sequence),
                       .accepted = sequence.accepted_drafts,
                       .accepted_in_log = drafts.of_accepted(sequence),
                       .first_chunk = chunks.size()};
  sequences.items.push_back(step);
  for (int row = sequence.first_row, cache_index = sequence.past; cache_index < end; ++row, ++cache_index) {
    const Position& position = batch.positions[row];
    rows.items.push_back({.token = batch.tokens[row],
                          .sequence = sequences.size() - 1,
                          .position = {position[0], position[1], position[2]},
                          .page = sequence.pages[cache_index / kPageTokens],
                          .page_offset = cache_index % kPageTokens,
                          .embedding = kNone});
  }

  const MixerShapes::Attention& attention = shapes.attention;
  const int group = attention.layers > 0 ? attention.heads / attention.kv_heads : 0;
  const bool is_sparse = attention.indexer.is_used() && end > attention.indexer.dense_tokens();
  const int queries = is_sparse ? 0 : sequence.rows * group;
  for (int row = 0; is_sparse && row < sequence.rows; ++row) {
    for (int first = 0; first < group; first += kWarpQueries)
      sparse_queries.items.push_back({step, row * group + first});
    sparse_tokens = std::max(sparse_tokens, end);
  }
  if (sequence.rows > kShortSequenceRows) {
    QWICK_ASSERT(sequence.drafts == 0);
    for (int first = 0; first < queries; first += kLongWarps * kWarpQueries)
      long_queries.items.push_back({step, first});
    for (int first = 0; first < sequence.rows; first += kChunkTokens) chunks.items.push_back({step, first});
    long_sequences.items.push_back(step);
    // A long sequence also gets an entry with no rows among the short ones, which commits its accepted drafts first.
    step.rows = 0;
  } else {
    for (int first = 0; first < queries; first += kWarpQueries) short_queries.items.push_back({step, first});
    short_part_queries = std::max(short_part_queries, std::min(queries, kWarpQueries));
    if (!is_sparse) short_keys = std::max(short_keys, batch.keys_of(sequence));
  }
  if (step.rows > 0 || sequence.accepted_drafts > 0) short_sequences.items.push_back(step);
  // The accepted drafts are rounded up, so that steps share a CUDA graph however many drafts were right.
  short_tokens = std::max(short_tokens, step.rows + (step.accepted + 7) / 8 * 8);
}

// A sequence's drafts often have the same mask, which then goes into the pool only once.
PoolList StepTables::add_mask(const TokenMask* mask) {
  if (mask == nullptr) return {};
  if (std::exchange(last_mask_, mask) != mask) last_mask_words_ = add_to_pool(mask->words());
  return last_mask_words_;
}

void StepTables::add_output(const Batch& batch, const Batch::Output& output) {
  const SamplingRule& rule = output.rule;
  const TokenLogprobs* scores = output.logprobs;
  QWICK_ASSERT(scores == nullptr || scores->top.size() <= kMostAlternatives);
  const bool is_deferred = batch.deferral != nullptr;
  const int result_at = is_deferred ? kNone : place_of_result(batch, outputs.size());
  int kept_at = batch.link ? result_at : kNone;
  if (is_deferred) kept_at = std::exchange(next_kept_draft_, (next_kept_draft_ + 1) % kMaxStepDrafts);
  output_rows.items.push_back(output.row);
  outputs.items.push_back(
      {.noise_key = noise_key(rule.seed, rule.position),
       .temperature = rule.temperature,
       .top_p = rule.top_p,
       .reach = candidate_reach(rule),
       .top_k = rule.top_k,
       .penalties = rule.penalties,
       .adjustments = add_to_pool(rule.adjustments),
       .drafts = add_to_pool(rule.drafts),
       .banned = add_to_pool(rule.restriction.banned),
       .mask = add_mask(rule.restriction.allowed.get()),
       .forced = rule.restriction.forced.value_or(kNone),
       .substitute = rule.restriction.substitute.value_or(kNone),
       .samples = output.token != nullptr,
       .kept_at = kept_at,
       .result_at = result_at,
       .next_token = output.is_draft_right != nullptr ? batch.tokens[output.row + 1] : 0,
       .alternatives = scores != nullptr ? static_cast<int>(scores->top.size()) : kNone,
       .scored_token = scores != nullptr && output.token != &scores->token ? scores->token : kNone});
}

void StepTables::upload(const Batch& batch, const MixerShapes& shapes, const DraftLogIndex& drafts) {
  for_each_table([](auto& table) { table.items.clear(); });
  short_part_queries = short_keys = short_tokens = sparse_tokens = 0;
  last_mask_ = nullptr;
  for (const Batch::Sequence& sequence : batch.sequences) add_sequence(batch, sequence, shapes, drafts);
  std::ranges::reverse(long_queries.items);
  for (const Batch::Injection& injection : batch.injections) {
    StepRow& row = rows.items[injection.row];
    row.embedding = add_to_pool(injection.embedding).offset;
    row.deep_stack = add_to_pool(injection.deep_stack).offset;
    row.deep_stack_floats = static_cast<int>(injection.deep_stack.size());
  }
  for (const Batch::Output& output : batch.outputs) add_output(batch, output);

  const auto bytes_of = [](const auto& table) { return std::as_bytes(std::span(table.items)); };
  const auto room_for = [&](const auto& table) { return (bytes_of(table).size() + 15) / 16 * 16; };
  constexpr size_t kLeastRoom = 1 << 16;
  size_t size = 0;
  for_each_table([&](const auto& table) { size += room_for(table); });
  if (std::ssize(upload_buffers_) == queue_.held_steps()) upload_buffers_.emplace_back(queue_);
  UploadBuffers& buffers = upload_buffers_[queue_.held_steps()];
  auto* staging = buffers.staging[batch.link.value_or(0) % 2].get<std::byte>(std::max(size, kLeastRoom));
  auto* memory = buffers.memory.get<std::byte>(std::max(size, kLeastRoom));
  size_t offset = 0;
  for_each_table([&]<class T>(Table<T>& table) {
    std::ranges::copy(bytes_of(table), staging + offset);
    table.on_device = reinterpret_cast<const T*>(memory + offset);
    offset += room_for(table);
  });
  queue_.device().copy(memory, staging, size);
}

}  // namespace qwick::cuda
