#include "backends/cuda/cuda_backend.h"

#include <algorithm>
#include <array>

#include "backends/cuda/kernels/rows.h"
#include "backends/cuda/open.h"
#include "base/error.h"

namespace qwick::cuda {

std::unique_ptr<Backend> open_backend(int card, const Tuning& tuning) {
  return std::make_unique<CudaBackend>(card, tuning);
}

std::unique_ptr<Backend> CudaBackend::make_sibling() { return open_backend(queue_.properties().card, queue_.tuning()); }

Capabilities CudaBackend::capabilities() const {
  using enum Capabilities::Memory;
  return {.kernels = queue_.properties().name,
          .memory = queue_.properties().shares_host_memory ? kSharedWithHost : kOwn,
          .streams_experts = true,
          .chains_steps = queue_.tuning().chain != 0,
          .step_rows = 2048};
}

Footprint CudaBackend::footprint(const MixerShapes& shapes, int max_rows) const {
  // This allowance covers the kernels' code, the logits, and the buffers' room to grow.
  constexpr std::uint64_t kFixedBytes = 256 << 20;
  Footprint needs = {.scratch_bytes = kFixedBytes + kGraphBytes};
  add_attention_to(needs, shapes.attention);
  const DeltaShape delta = delta_shape_of(shapes.delta_net);
  const size_t heads = static_cast<size_t>(shapes.delta_net.layers) * delta.value_heads;
  const std::uint64_t chunks = 2 * divide_up(max_rows, kChunkTokens);  // A sequence of 17 rows takes a whole one.
  needs.slot_bytes =
      sizeof(float) * (heads * delta.head_state_floats() + shapes.mtp_hidden_width) + shapes.ring_bytes();
  needs.scratch_bytes +=
      DraftLogIndex::kRows * log_row_bytes(shapes) + chunks * delta.value_heads * delta.chunk_bytes();
  return needs;
}

size_t CudaBackend::log_row_bytes(const MixerShapes& shapes) {
  const DeltaShape delta = delta_shape_of(shapes.delta_net);
  const size_t heads = static_cast<size_t>(shapes.delta_net.layers) * delta.value_heads;
  return sizeof(float) * (heads * delta.head_log_floats() + shapes.mtp_hidden_width);
}

void CudaBackend::prepare_for_shapes() {
  kept_tokens_.get<int>(std::max(kMaxStepDrafts, 2 * max_rows_));
  if (shapes_.attention.layers > 0) configure_attention();
  delta_shape_ = delta_shape_of(shapes_.delta_net);
  delta_kernels_ = delta_kernels(delta_shape_.key_dim);
}

CacheView CudaBackend::slots_from(int layer) const {
  const size_t floats = static_cast<size_t>(layer) * delta_shape_.value_heads * delta_shape_.head_state_floats();
  return {slots_.as<std::byte>() + sizeof(float) * floats, slot_bytes()};
}

CacheView CudaBackend::log_from(int layer) const {
  const size_t floats = static_cast<size_t>(layer) * delta_shape_.value_heads * delta_shape_.head_log_floats();
  return {draft_log_.as<std::byte>() + sizeof(float) * floats, log_row_bytes(shapes_)};
}

RingView CudaBackend::view_of(const Ring& ring) const {
  return {{slots_.as<std::byte>() + offset_in_slot(ring), slot_bytes()}, ring.width, ring.rows()};
}

void CudaBackend::allocate_units(int pages, int slots) {
  tensors_.upload();
  pages_.get<std::byte>(page_bytes() * pages);
  slots_.get<std::byte>(slot_bytes() * slots);
  draft_log_.get<std::byte>(DraftLogIndex::kRows * log_row_bytes(shapes_));
}

std::byte* CudaBackend::address(CacheUnit unit, std::int32_t id) const {
  return (unit == CacheUnit::kPage ? pages_ : slots_).as<std::byte>() + id * bytes(unit);
}

void CudaBackend::copy(CacheUnit unit, std::int32_t from, std::int32_t to) {
  queue_.flush();  // the held steps of a round that failed must not come after this
  queue_.device().copy(address(unit, to), address(unit, from), bytes(unit));
}

void CudaBackend::save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const {
  queue_.device().copy(to.data(), address(unit, id) + offset, to.size());
  queue_.device().wait();
}

void CudaBackend::restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) {
  queue_.flush();
  queue_.upload(address(unit, id) + offset, from.data(), from.size());
}

void CudaBackend::begin_step() {
  has_rotations_ = has_results_ = false;
  tensors_.upload();
  const bool extends_chain = batch_->link > 0;
  queue_.begin_step(extends_chain);
  if (queue_.held_steps() == 0 && !extends_chain) *has_overflowed_.get<int>(2) = 0;
  step_.upload(*batch_, shapes_, drafts_.index());
  if (rows() <= kMostNarrowTokens || step_.long_sequences.size() == 0) queue_.expect_repeats();
  queue_.enter(Operation::kEmbed);
}

void CudaBackend::finish_step() {
  if (batch_->deferral != nullptr) {
    deferral_ = batch_->deferral;
    queue_.hold_step();
    deliver_placeholders();
  } else if (batch_->link) {
    queue_.launch_step(*batch_->link);
  } else {
    Batch::Deferral* deferral = queue_.held_steps() > 0 ? deferral_ : nullptr;
    const double held_seconds = queue_.finish_step();
    if (deferral != nullptr) deferral->seconds += held_seconds;
    require_no_overflow();
    if (has_results_) deliver_results(*batch_);
  }
}

void CudaBackend::collect(const Batch& batch) {
  QWICK_ASSERT(batch.link.has_value());
  queue_.await_step(*batch.link);
  require_no_overflow();  // One flag covers both steps that are under way, so damaged weights may show a step early.
  deliver_results(batch);
}

// The MTP head has the last attention layer. It can only spoil drafts, so it gets a flag that nobody reads.
int* CudaBackend::overflow_flag(int attention_layer) const {
  const bool only_drafts = shapes_.mtp_hidden_width > 0 && attention_layer == shapes_.attention.layers - 1;
  return has_overflowed_.as<int>() + (only_drafts ? 1 : 0);
}

void CudaBackend::require_no_overflow() const {
  if (*has_overflowed_.as<int>() == 0) return;
  fail(ErrorKind::kBadModel,
       "a query, a key or a value of the model is not a number, or is beyond 65,504, the most that a GPU's attention "
       "holds; its weights may be damaged");
}

void CudaBackend::embed(Matrix table, Rows out) {
  const auto* pool = reinterpret_cast<const float*>(step_.pool.on_device);
  queue_.add(embed_kernel(), {{rows()}, kRowThreads},
             EmbedArguments{tensors_[table], step_.rows.on_device, pool, kept_tokens_.as<int>(), tensors_[out]});
}

void CudaBackend::add_deep_stack(int layer, Rows x) {
  const size_t needed = static_cast<size_t>(layer + 1) * width(x);
  if (std::ranges::none_of(batch_->injections, [&](const auto& each) { return each.deep_stack.size() >= needed; }))
    return;
  const auto* pool = reinterpret_cast<const float*>(step_.pool.on_device);
  queue_.add(deep_stack_kernel(), {{rows()}, kRowThreads},
             DeepStackArguments{step_.rows.on_device, pool, tensors_[x], width(x), layer});
}

ProductPart CudaBackend::part_for(Matrix weight, Rows out) const {
  return {.weight = tensors_[weight], .out = tensors_[out], .out_stride = width(out)};
}

void CudaBackend::multiply(Rows in, Matrix weight, Rows out, int count) {
  tensors_.upload();  // The rows may have been added within this step.
  const ProductPart part = part_for(weight, out);
  multiplier_.run({{plain_input(in), count}, {&part, 1}});
}

void CudaBackend::norm_linear(Rows x, const std::optional<Norm>& norm, std::span<const Projection> projections) {
  queue_.enter(Operation::kMixerInput);
  project(normed_input(x, norm), projections);
}

void CudaBackend::project(const FloatInput& input, std::span<const Projection> projections) {
  std::array<ProductPart, kMostProductParts> parts{};
  QWICK_ASSERT(projections.size() <= parts.size());
  for (size_t i = 0; i < projections.size(); ++i) {
    parts[i] = part_for(projections[i].weight, projections[i].out);
    if (projections[i].bias) parts[i].bias = tensors_[*projections[i].bias];
  }
  multiplier_.run({{input, rows()}, std::span(parts).first(projections.size())});
}

void CudaBackend::linear_residual(Rows in, Matrix weight, Rows x) {
  queue_.enter(Operation::kMixerOutput);
  const ProductPart part = part_for(weight, x);
  multiplier_.run({{plain_input(in), rows()}, {&part, 1}, Epilogue::kAdd});
}

void CudaBackend::mlp(Rows in, const std::optional<Norm>& norm, const Mlp& mlp, Rows x) {
  queue_.enter(Operation::kMlp);
  const int width = tensors_[mlp.up].rows;
  auto* hidden = floats_.get<float>(static_cast<size_t>(rows()) * width);
  const ProductPart up = {.weight = tensors_[mlp.up], .out = hidden, .out_stride = width}, down = part_for(mlp.down, x);
  multiplier_.run({.input = {normed_input(in, norm), rows()},
                   .parts = {&up, 1},
                   .epilogue = Epilogue::kGate,
                   .gate = tensors_[mlp.gate],
                   .gates_match = tensors_[mlp].gate_matches()});
  multiplier_.run({{{.rows = hidden, .width = width}, rows()}, {&down, 1}, Epilogue::kAdd});
}

void CudaBackend::add_shift(const float* x, Rows previous) {
  constexpr int kRowsEach = 8;
  QWICK_ASSERT(width(previous) == shapes_.mtp_hidden_width);
  const int layers = shapes_.delta_net.layers;
  queue_.enter(Operation::kEmbed);
  queue_.add(shift_kernel(), {{step_.sequences.size(), 1 + rows() / kRowsEach}, kRowThreads},
             ShiftArguments{step_.sequences.on_device, slots_from(layers), log_from(layers), x, tensors_[previous],
                            shapes_.mtp_hidden_width});
}

void CudaBackend::shift_hidden_states(Rows x, Rows previous) { add_shift(tensors_[x], previous); }

void CudaBackend::load_last_hidden_states(Rows previous) { add_shift(nullptr, previous); }

void CudaBackend::mtp_input(const MtpInputOp& op) {
  queue_.enter(Operation::kMixerInput);
  const int width = this->width(op.embedding), streams = this->width(op.hidden) / width, count = rows() * streams;
  auto* joined = floats_.get<float>(size_t{2} * count * width);
  FloatInput hidden = normed_input(op.hidden, op.final_norm);
  hidden.width = width;
  queue_.add(mtp_input_kernel(), {{count}, kRowThreads, norm_shared_bytes(width)},
             MtpInputArguments{normed_input(op.embedding, op.embedding_norm), hidden,
                               normed_input(op.hidden, op.hidden_norm), joined, streams});
  const ProductPart part = {.weight = tensors_[op.weight], .out = tensors_[op.out], .out_stride = width};
  multiplier_.run({{{.rows = joined, .width = 2 * width}, count}, {&part, 1}});
}

void CudaBackend::upload(std::span<const float> values, Rows to) {
  QWICK_ASSERT(values.size() <= capacity(to));
  tensors_.upload();
  queue_.flush();
  queue_.upload(tensors_[to], values.data(), values.size_bytes());
}

void CudaBackend::download(Rows from, std::span<float> values) {
  QWICK_ASSERT(values.size() <= capacity(from));
  tensors_.upload();
  queue_.download(values.data(), tensors_[from], values.size_bytes());
}

}  // namespace qwick::cuda
