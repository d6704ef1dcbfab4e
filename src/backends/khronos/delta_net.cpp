#include <algorithm>

#include "backends/khronos/khronos_backend.h"
#include "base/error.h"

namespace qwick::khronos {

void KhronosBackend::configure_delta_net() {
  constexpr int kMostKeyDim = 128;  // for which a thread's part of the state takes 32 registers
  const MixerShapes::DeltaNet& shape = shapes_.delta_net;
  if (shape.key_dim > kMostKeyDim || shape.conv_kernel > kMostTaps) {
    fail(ErrorKind::kUnsupported,
         "the model's DeltaNet has keys of {} and a convolution of {}, and the {} back end runs up to {} and {}",
         shape.key_dim, shape.conv_kernel, device_->facts().api, kMostKeyDim, kMostTaps);
  }
  const auto matrix_floats = static_cast<int>(shape.matrix_floats());
  delta_ = {.key_heads = shape.key_heads,
            .value_heads = shape.value_heads,
            .value_dim = shape.value_dim,
            .is_tiled = shape.value_heads_tiled,
            .channels = shape.channels(),
            .taps = shape.conv_kernel,
            .token_floats = 4 * divide_up(shape.input_floats(), 4),
            .matrix_floats = matrix_floats,
            .slot_floats = matrix_floats + (kMostTaps - 1) * shape.channels(),
            .has_sigmoid_gate = shape.sigmoid_gate};
  slots_.add_parts(shape.layers, sizeof(float) * delta_.slot_floats);
  draft_log_.add_parts(shape.layers, sizeof(float) * delta_.token_floats);
}

void KhronosBackend::delta_net(const DeltaNetOp& op) {
  const MixerShapes::DeltaNet& shape = shapes_.delta_net;
  const auto sequences = static_cast<int>(batch_->sequences.size());
  scratch_.rewind();
  const Range tokens = scratch_.take<float>(max_rows_ + kMaxStepDrafts, delta_.token_floats);
  const Range slots = slots_[op.layer], out = tensors_[op.out];
  delta_.epsilon = op.norm.epsilon;
  recorder_.launch({"convolve"}, {divide_up(shape.input_floats(), kThreads), sequences, 1},
                   {step_.sequences, tensors_[op.qkv], tensors_[op.a], tensors_[op.b], tensors_[op.conv], slots,
                    draft_log_[op.layer], tokens},
                   delta_);
  int all_tokens = 0, most_tokens = 1;
  for (const Batch::Sequence& sequence : batch_->sequences) {
    all_tokens += sequence.accepted_drafts + sequence.rows;
    most_tokens = std::max(most_tokens, sequence.accepted_drafts + sequence.rows);
  }
  // For each token, every value of the state is decayed, updated, and multiplied by the query and by the key.
  recorder_.expect_work({.of_group = 4.0 * kStripColumns * shape.key_dim * most_tokens,
                         .least_share = 1.0 * all_tokens / most_tokens / std::max(sequences, 1)});
  recorder_.launch(
      {"delta_rule", {.head_dim = shape.key_dim}}, {shape.value_dim / kStripColumns, shape.value_heads, sequences},
      {step_.sequences, tokens, tokens, tensors_[op.decay_rate], tensors_[op.dt_bias], slots, out}, delta_);
  recorder_.launch({"gated_norm", with_subgroups()}, {shape.value_heads, rows(), 1},
                   {tensors_[op.z], tensors_[op.norm.weight], out}, delta_);
}

}  // namespace qwick::khronos
