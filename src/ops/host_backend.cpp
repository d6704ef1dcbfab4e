#include "ops/host_backend.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "ops/rotations.h"
#include "ops/step_ends.h"

namespace qwick {

void HostBackend::configure(const MixerShapes& shapes, int max_rows) {
  QWICK_ASSERT(rows_.empty());
  shapes_ = shapes;
  max_rows_ = max_rows;
  rotations_.reserve(2 * shapes.attention.rotary.frequencies.size() * max_rows);
  drafts_ = DraftLog(shapes.recurrent_input_floats());
}

Matrix HostBackend::add_matrix(const PackedMatrix& matrix) {
  matrices_.push_back(matrix);
  return static_cast<Matrix>(matrices_.size() - 1);
}

Vector HostBackend::add_vector(std::span<const float> values) {
  vectors_.push_back(values.data());
  return static_cast<Vector>(vectors_.size() - 1);
}

Rows HostBackend::add_rows(int width) {
  rows_.push_back({width, Mapping::zeroed(sizeof(float) * width * max_rows_)});
  return static_cast<Rows>(rows_.size() - 1);
}

Coarse HostBackend::add_coarse(const CoarseMatrix& matrix) {
  coarse_.push_back(matrix);
  return static_cast<Coarse>(coarse_.size() - 1);
}

size_t HostBackend::page_part_bytes() const { return kv_line_bytes_ * 2 * shapes_.attention.head_dim; }

size_t HostBackend::page_bytes() const {
  return page_part_bytes() * shapes_.attention.layers * shapes_.attention.kv_heads;
}

size_t HostBackend::slot_bytes() const {
  return sizeof(float) * (shapes_.delta_net.layers * shapes_.delta_net.state_floats() + shapes_.carried_width);
}

void HostBackend::allocate_cache(int pages, int slots) {
  pages_ = Mapping::zeroed(page_bytes() * pages);
  slots_ = Mapping::zeroed(slot_bytes() * slots);
}

std::byte* HostBackend::page_part(PageId page, int layer, int kv_head) const {
  return pages_.data() + page * page_bytes() + (layer * shapes_.attention.kv_heads + kv_head) * page_part_bytes();
}

float* HostBackend::state(SlotId slot, int layer) const {
  return reinterpret_cast<float*>(address(CacheUnit::kSlot, slot)) + layer * shapes_.delta_net.state_floats();
}

void HostBackend::discard(CacheUnit unit, std::int32_t id) { memory_of(unit).discard(id * bytes(unit), bytes(unit)); }

void HostBackend::copy(CacheUnit unit, std::int32_t from, std::int32_t to) {
  std::copy_n(address(unit, from), bytes(unit), address(unit, to));
}

void HostBackend::save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const {
  std::copy_n(address(unit, id) + offset, to.size(), to.begin());
}

void HostBackend::restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) {
  std::ranges::copy(from, address(unit, id) + offset);
}

void HostBackend::begin(const Batch& batch) {
  check_batch(batch, max_rows_, slot_bytes() > 0 ? static_cast<int>(slots_.size() / slot_bytes()) : 0);
  batch_ = &batch;
  drafts_.begin(batch);
  compute_rotations(shapes_.attention.rotary, batch.positions, rotations_);
  for (const Batch::Sequence& sequence : batch.sequences) {
    if (sequence.past == 0 && slot_bytes() > 0) std::memset(state(sequence.slot, 0), 0, slot_bytes());
  }
}

void HostBackend::finish() { batch_ = nullptr; }

const float* HostBackend::rotation(int row) const {
  return rotations_.data() + 2 * shapes_.attention.rotary.frequencies.size() * row;
}

void HostBackend::embed(Matrix table, Rows out) {
  look_up_embeddings(*batch_, matrix(table), {row(out, 0), row(out, batch_->rows())});
}

void HostBackend::add_deep_stack(int layer, Rows x) {
  const size_t size = width(x);
  for (const Batch::Injection& injection : batch_->injections) {
    if (injection.deep_stack.size() < (layer + 1) * size) continue;
    float* sum = row(x, injection.row);
    for (size_t i = 0; i < size; ++i) sum[i] += injection.deep_stack[layer * size + i];
  }
}

std::array<DraftLog::Part, 3> HostBackend::draft_parts(int layer) const {
  const MixerShapes::DeltaNet& shape = shapes_.delta_net;
  const size_t qkv = static_cast<size_t>(layer) * shape.input_floats(), a = qkv + shape.channels();
  return {{{qkv, shape.channels()}, {a, shape.value_heads}, {a + shape.value_heads, shape.value_heads}}};
}

DraftLog::Part HostBackend::carried_part() const {
  return {shapes_.recurrent_input_floats() - shapes_.carried_width, shapes_.carried_width};
}

void HostBackend::keep_drafts(const DeltaNetOp& op) const {
  const auto [qkv, a, b] = draft_parts(op.layer);
  drafts_.keep(qkv, row(op.qkv, 0));
  drafts_.keep(a, row(op.a, 0));
  drafts_.keep(b, row(op.b, 0));
}

HostBackend::DeltaInputs HostBackend::accepted_drafts(const DeltaNetOp& op, const Batch::Sequence& sequence) const {
  if (sequence.accepted_drafts == 0) return {};
  const auto [qkv, a, b] = draft_parts(op.layer);
  return {drafts_.accepted(sequence, qkv), drafts_.accepted(sequence, a), drafts_.accepted(sequence, b),
          sequence.accepted_drafts};
}

const float* HostBackend::last_row(const Batch::Sequence& sequence) const {
  if (sequence.accepted_drafts == 0) return carried(sequence.slot);
  return drafts_.accepted(sequence, carried_part()) + (sequence.accepted_drafts - 1) * shapes_.carried_width;
}

void HostBackend::recall(Rows previous) {
  for (const Batch::Sequence& sequence : batch_->sequences) {
    if (sequence.rows > 0) std::copy_n(last_row(sequence), width(previous), row(previous, sequence.first_row));
  }
}

void HostBackend::carry(Rows x, Rows previous) {
  QWICK_ASSERT(width(x) == shapes_.carried_width && width(previous) == shapes_.carried_width);
  recall(previous);
  drafts_.keep(carried_part(), row(x, 0));
  for (const Batch::Sequence& sequence : batch_->sequences) {
    const int first = sequence.first_row, end = first + sequence.rows;
    if (first < end) std::copy(row(x, first), row(x, end - 1), row(previous, first + 1));
    const float* last = first < end ? row(x, end - 1 - sequence.drafts) : last_row(sequence);
    std::memmove(carried(sequence.slot), last, sizeof(float) * width(x));
  }
}

void HostBackend::deliver(const Batch::Output& output, std::span<const float> hidden, std::span<float> logits) {
  qwick::deliver(*batch_, output, hidden, logits, sampler_);
}

void HostBackend::upload(std::span<const float> values, Rows to) {
  QWICK_ASSERT(std::ssize(values) <= max_rows_ * width(to));
  std::ranges::copy(values, row(to, 0));
}

void HostBackend::download(Rows from, std::span<float> values) {
  QWICK_ASSERT(std::ssize(values) <= max_rows_ * width(from));
  std::copy_n(row(from, 0), values.size(), values.begin());
}

}  // namespace qwick
