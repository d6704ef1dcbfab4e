#include "backends/khronos/step_tables.h"

#include <algorithm>

#include "ops/rotations.h"

namespace qwick::khronos {

static_assert(kPageKeys == kPageTokens);

void StepTables::add(const Batch& batch, const Batch::Sequence& sequence, const MixerShapes::Attention& attention,
                     const DraftLogIndex& drafts) {
  const StepSequence before = sequences_.empty() ? StepSequence{} : sequences_.back();
  sequences_.push_back({.first_row = sequence.first_row,
                        .rows = sequence.rows,
                        .slot = sequence.slot,
                        .is_fresh = sequence.past == 0,
                        .drafts = sequence.drafts,
                        .drafts_in_log = drafts.of_drafts(sequence),
                        .accepted = sequence.accepted_drafts,
                        .accepted_in_log = drafts.of_accepted(sequence),
                        .first_token = before.first_token + before.accepted + before.rows});
  if (attention.layers == 0) return;

  for (int cache_index = sequence.past; cache_index < sequence.past + sequence.rows; ++cache_index) {
    rows_.push_back({.page = sequence.pages[cache_index / kPageTokens],
                     .page_offset = cache_index % kPageTokens,
                     .visible = attention.indexer.visible(std::max(batch.visible_tokens, cache_index + 1))});
  }
  // In sparse attention each row has keys of its own, and so runs of its own.
  const int group = attention.heads / attention.kv_heads, queries = sequence.rows * group;
  for (int first = 0; first < queries; first += query_runs_.back().count) {
    const int left = attention.indexer.is_used() ? group - first % group : queries - first;
    query_runs_.push_back({sequence.first_row, first, std::min(kRunQueries, left), static_cast<int>(pages_.size())});
    keys_of_runs.push_back(rows_[sequence.first_row + (first + query_runs_.back().count - 1) / group].visible);
  }
  pages_.insert(pages_.end(), sequence.pages.begin(), sequence.pages.begin() + pages_for(batch.keys_of(sequence)));
}

void StepTables::stage(const Batch& batch, const MixerShapes& shapes, const DraftLogIndex& drafts, Recorder& recorder) {
  [](auto&... lists) { (lists.clear(), ...); }(rows_, sequences_, query_runs_, pages_, keys_of_runs);
  for (const Batch::Sequence& sequence : batch.sequences) add(batch, sequence, shapes.attention, drafts);
  // The rotations are computed on the host, since a GPU's sine has no precision for large angles.
  compute_rotations(shapes.attention.rotary, batch.positions, rotations_);

  rows = recorder.stage(rows_);
  sequences = recorder.stage(sequences_);
  query_runs = recorder.stage(query_runs_);
  rotations = recorder.stage(rotations_);
  pages = recorder.stage(pages_);
}

}  // namespace qwick::khronos
