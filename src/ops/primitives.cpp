#include "ops/primitives.h"

#include "base/error.h"

namespace qwick {

void Primitives::configure(const MixerShapes& shapes, int max_rows) {
  QWICK_ASSERT(row_shapes_.empty());
  footprint_ = footprint(shapes, max_rows);
  shapes_ = shapes;
  max_rows_ = max_rows;
  drafts_ = DraftLog(shapes);
  prepare_for_shapes();
}

Matrix Primitives::add_matrix(const PackedMatrix& matrix) {
  store_matrix(matrix);
  matrices_.push_back(matrix);
  return static_cast<Matrix>(matrices_.size() - 1);
}

Vector Primitives::add_vector(std::span<const float> values) {
  store_vector(values);
  vectors_.push_back(values.data());
  return static_cast<Vector>(vectors_.size() - 1);
}

Coarse Primitives::add_coarse(const CoarseMatrix& matrix) {
  coarse_.push_back(matrix);
  return static_cast<Coarse>(coarse_.size() - 1);
}

Rows Primitives::add_rows(int width, int count) {
  allocate_rows(width, count);
  row_shapes_.push_back({width, count});
  return static_cast<Rows>(row_shapes_.size() - 1);
}

void Primitives::allocate_cache(int pages, int slots) {
  allocate_units(pages, slots);
  slot_count_ = slots;
}

void Primitives::begin(const Batch& batch) {
  check(batch);
  batch_ = &batch;
  drafts_.begin(batch);
  begin_step();
}

void Primitives::finish() {
  finish_step();
  batch_ = nullptr;
}

void Primitives::check(const Batch& batch) const {
  QWICK_ASSERT(batch.rows() <= max_rows_ && batch.positions.size() == batch.tokens.size());
  int next_row = 0;
  for (const Batch::Sequence& sequence : batch.sequences) {
    QWICK_ASSERT(sequence.first_row == next_row && (sequence.rows > 0 || batch.rows() == 0));
    QWICK_ASSERT(batch.keys_of(sequence) <= std::ssize(sequence.pages) * kPageTokens);
    QWICK_ASSERT(slot_bytes() == 0 || (sequence.slot >= 0 && sequence.slot < slot_count_));
    next_row += sequence.rows;
  }
  QWICK_ASSERT(next_row == batch.rows());
}

size_t Primitives::capacity(Rows handle) const {
  const RowShape& shape = row_shapes_[static_cast<size_t>(handle)];
  return static_cast<size_t>(shape.width) * shape.count;
}

std::vector<float> Primitives::copy_to_host(Rows from, int count) {
  std::vector<float> values(static_cast<size_t>(count) * width(from));
  download(from, values);
  return values;
}

}  // namespace qwick
