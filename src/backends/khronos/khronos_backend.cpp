#include "backends/khronos/khronos_backend.h"

#include <algorithm>

#include "backends/khronos/open.h"
#include "base/error.h"
#include "base/log.h"
#include "base/machine/machine.h"
#include "ops/step_ends.h"

namespace qwick::khronos {

std::unique_ptr<Backend> open_backend(const Adapter& adapter, const KernelCache& cache) {
  constexpr int kSharedBytes = 16 << 10;
  const DeviceFacts& facts = adapter.facts;
  if (facts.group_threads < kThreads || facts.shared_bytes < kSharedBytes || facts.bindings < kMostBindings) {
    fail(
        ErrorKind::kUnsupported,
        "{} allows work groups of {} threads, with {} bytes of shared memory and {} buffers; qwick needs {}, {} and {}",
        describe(facts), facts.group_threads, facts.shared_bytes, facts.bindings, kThreads, kSharedBytes,
        kMostBindings);
  }
  log_detail(fmt::format("{} is tuned with {}", describe(facts), describe(facts.tuning)));
  return std::make_unique<KhronosBackend>(adapter.open(facts, cache));
}

Capabilities KhronosBackend::capabilities() const {
  constexpr int kDiscreteRows = 1024, kOtherRows = 256;
  // Other streams wait for a step to end, which with this much work takes some seconds on a small GPU of its kind.
  constexpr double kDiscreteWork = 8e12, kOtherWork = 4e11;
  const bool is_discrete = device_->facts().kind == DeviceKind::kDiscrete;
  return {.kernels = device_->facts().name,
          .memory = is_discrete ? Capabilities::Memory::kOwn : Capabilities::Memory::kSharedWithHost,
          .streams_experts = true,
          .step_rows = is_discrete ? kDiscreteRows : kOtherRows,
          .step_multiply_adds = is_discrete ? kDiscreteWork : kOtherWork};
}

std::optional<std::uint64_t> KhronosBackend::free_bytes() const {
  return std::min(device_->free_bytes(), capabilities().has_own_memory() ? UINT64_MAX : available_memory().value);
}

Footprint KhronosBackend::footprint(const MixerShapes& shapes, int max_rows) const {
  // This allowance covers the driver's own memory, staging, the logits, and the unused ends of buffers.
  constexpr std::uint64_t kFixedBytes = 320 << 20;

  // Laying the cache out allocates nothing, so a sibling can do it for the sizes alone.
  KhronosBackend layout(device_);
  layout.shapes_ = shapes;
  layout.max_rows_ = max_rows;
  layout.prepare_for_shapes();
  return {
      .page_bytes = layout.pages_.unit_bytes(),
      .slot_bytes = layout.slots_.unit_bytes(),
      .scratch_bytes = kFixedBytes + layout.partials_bytes() + DraftLogIndex::kRows * layout.draft_log_.unit_bytes(),
      .most_pages = layout.pages_.most_units(),
      .most_slots = layout.slots_.most_units()};
}

void KhronosBackend::prepare_for_shapes() {
  if (shapes_.attention.layers > 0) configure_attention();
  if (shapes_.delta_net.layers > 0) configure_delta_net();
  if (shapes_.mtp_hidden_width > 0) {
    for (CacheBuffers* buffers : {&slots_, &draft_log_})
      buffers->add_parts(1, sizeof(float) * shapes_.mtp_hidden_width);
  }
  if (shapes_.ring_bytes() > 0) slots_.add_parts(1, shapes_.ring_bytes());
}

void KhronosBackend::allocate_units(int pages, int slots) {
  pages_.allocate(pages);
  slots_.allocate(slots);
  draft_log_.allocate(DraftLogIndex::kRows);
}

void KhronosBackend::save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const {
  buffers(unit).save(id, offset, to);
}

void KhronosBackend::restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) {
  buffers(unit).restore(id, offset, from);
}

void KhronosBackend::begin_step() {
  pending_ = {};
  recorder_.begin();
  step_.stage(*batch_, shapes_, drafts_.index(), recorder_);
}

void KhronosBackend::embed(Matrix table, Rows out) {
  const size_t width = this->width(out), bytes = sizeof(float) * width * rows();
  floats_.resize(width * rows());
  look_up_embeddings(*batch_, matrix(table), floats_);
  recorder_.copy(recorder_.stage(floats_).part(0, bytes), tensors_[out].part(0, bytes));
}

void KhronosBackend::add_deep_stack(int layer, Rows x) {
  const size_t width = this->width(x);
  floats_.clear();
  indices_.clear();
  for (const Batch::Injection& injection : batch_->injections) {
    if (injection.deep_stack.size() < (layer + 1) * width) continue;
    const std::span values = injection.deep_stack.subspan(layer * width, width);
    floats_.insert(floats_.end(), values.begin(), values.end());
    indices_.push_back(injection.row);
  }
  if (indices_.empty()) return;
  recorder_.launch({"add_rows"}, {static_cast<int>(indices_.size()), 1, 1},
                   {recorder_.stage(floats_), recorder_.stage(indices_), tensors_[x]},
                   WidthArguments{static_cast<int>(width)});
}

void KhronosBackend::add_shift(Range x, Rows previous) {
  QWICK_ASSERT(width(previous) == shapes_.mtp_hidden_width);
  const int width = shapes_.mtp_hidden_width, part = shapes_.delta_net.layers;
  recorder_.launch({"shift_states"}, {divide_up(width, kThreads), static_cast<int>(batch_->sequences.size()), 1},
                   {step_.sequences, x, slots_[part], draft_log_[part], tensors_[previous]},
                   ShiftArguments{.width = width, .only_loads = x.size == 0});
}

void KhronosBackend::upload(std::span<const float> values, Rows to) {
  QWICK_ASSERT(values.size_bytes() <= tensors_[to].size);
  if (batch_ != nullptr) recorder_.submit();
  const Write write = {tensors_[to].part(0, values.size_bytes()), values.data()};
  if (!values.empty()) device_->run({.writes = {&write, 1}});
}

void KhronosBackend::download(Rows from, std::span<float> values) {
  QWICK_ASSERT(values.size_bytes() <= tensors_[from].size);
  if (batch_ == nullptr) recorder_.begin();
  if (!values.empty()) recorder_.read(tensors_[from].part(0, values.size_bytes()), values.data());
  recorder_.submit();
}

}  // namespace qwick::khronos
