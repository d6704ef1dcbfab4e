#pragma once

#include "backends/khronos/cache_buffers.h"
#include "backends/khronos/multiplier.h"
#include "backends/khronos/step_tables.h"
#include "ops/backend.h"

namespace qwick::khronos {

// Turns operations into kernels, for Vulkan and OpenCL alike. The host looks up embeddings before a step and samples
// after it.
class KhronosBackend final : public Backend {
 public:
  explicit KhronosBackend(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  Capabilities capabilities() const override;
  Footprint footprint(const MixerShapes& shapes, int max_rows) const override;
  std::optional<std::uint64_t> free_bytes() const override;
  std::unique_ptr<Backend> make_sibling() override { return std::make_unique<KhronosBackend>(device_); }

  // Discarding frees nothing, since pages and slots each keep their fixed share of the device's memory.
  void discard(CacheUnit /*unit*/, std::int32_t /*id*/) override {}
  void copy(CacheUnit unit, std::int32_t from, std::int32_t to) override { buffers(unit).copy(from, to); }
  void save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const override;
  void restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) override;

  void multiply(Rows in, Matrix weight, Rows out, int count) override;
  void embed(Matrix table, Rows out) override;
  void norm_linear(Rows x, const std::optional<Norm>& norm, std::span<const Projection> projections) override;
  void attention(const AttentionOp& op) override;
  void append_to_cache(const AttentionOp& op) override;
  void delta_net(const DeltaNetOp& op) override;
  void linear_residual(Rows in, Matrix weight, Rows x) override;
  void mlp(Rows in, const std::optional<Norm>& norm, const Mlp& mlp, Rows x) override;
  void mixture(Rows in, const std::optional<Norm>& norm, const Mixture& mixture, Rows x) override;
  void add_from_host(const HostWork& compute, Rows x) override;
  void add_deep_stack(int layer, Rows x) override;
  void shift_hidden_states(Rows x, Rows previous) override { add_shift(tensors_[x], previous); }
  void load_last_hidden_states(Rows previous) override { add_shift({}, previous); }
  void mtp_input(const MtpInputOp& op) override;
  void head(Rows x, const std::optional<Norm>& norm, const OutputHead& head) override;
  void layer_norm_linear(Rows x, const LayerNorm& norm, std::span<const Projection> projections) override;
  void affine_residual(Rows in, const Affine& affine, Rows x) override;
  void gelu_mlp(Rows x, const GeluMlp& mlp) override;
  void merge_patches(Rows x, const GeluMlp& mlp, Rows out) override;

  void upload(std::span<const float> values, Rows to) override;
  void download(Rows from, std::span<float> values) override;

  bool is_lost() const override { return device_->is_lost(); }

 private:
  // Where a norm's rows come from and go to.
  struct NormRows {
    Range x;
    Range sources;  // which rows of x, if not the first ones
    int count = 0, width = 0;
    Range result;
    int result_stride = width, result_offset = 0;
  };
  // Outputs whose results come back with the next submission.
  struct PendingOutputs {
    std::span<const Batch::Output> outputs;
    size_t width = 0, vocabulary = 0;
  };

  void prepare_for_shapes() override;
  void store_vector(std::span<const float> values) override { tensors_.add(values); }
  void allocate_rows(int width, int count) override { tensors_.add_rows(width, count); }
  void allocate_units(int pages, int slots) override;
  void begin_step() override;
  void finish_step() override { submit_and_deliver(); }

  const CacheBuffers& buffers(CacheUnit unit) const { return unit == CacheUnit::kPage ? pages_ : slots_; }
  // The rows are sized for the largest step, so that the first step already finds out whether there is enough memory.
  Range scratch_rows(size_t width) { return scratch_.take<float>(max_rows_, width); }

  // Returns the variant of a kernel that uses subgroups if the device has them.
  Variant with_subgroups() const { return {.lanes = device_->facts().tuning.subgroup_size}; }

  void add_norm(const NormRows& rows, const std::optional<Norm>& norm);  // Without a norm, it copies the rows.
  // Each begins an operation, and so rewinds the scratch memory.
  Range normed(Rows x, const std::optional<Norm>& norm);
  Range normed(Rows x, const LayerNorm& norm);
  // Does the same, but may leave the norm to the launch that prepares the products' input.
  Input normed_input(Rows x, const std::optional<Norm>& norm);
  Tokens tokens_of(int count) const;
  void add_product(Matrix weight, Range x, Product product, int tokens);
  void project(const Input& input, std::span<const Projection> projections);
  void add_mlp(const Input& input, const Mlp& mlp, Range result, int epilogue);
  void add_gelu_mlp(Rows x, const GeluMlp& mlp, int tokens, int gelu, Rows result, int epilogue);
  void add_shift(Range x, Rows previous);
  void submit_and_deliver();

  void configure_attention();
  size_t partials_bytes() const;
  HeadArguments head_arguments(int heads, int stride, const std::optional<Norm>& norm) const;
  void add_attention_passes(const AttentionOp& op, Range queries, Range partials, AttentionArguments arguments);
  void configure_delta_net();
  void add_routed_experts(Range input, const Mixture& mixture, Range weights, Range results);
  ExpertJobs add_sorting(const Mixture& mixture, Range assignments, Tiling tiling);

  std::shared_ptr<Device> device_;
  Tensors tensors_{*device_, *this};
  CacheBuffers pages_{*device_};  // each layer's keys, and then its values
  // A slot, and a row of the draft log, hold each DeltaNet layer's part and then the last hidden state.
  CacheBuffers slots_{*device_}, draft_log_{*device_};
  Arena scratch_{*device_};  // no operation keeps anything there for the next
  Recorder recorder_{*device_};
  Multiplier multiplier_{recorder_, scratch_, max_rows_};
  StepTables step_;
  DeltaArguments delta_{};

  std::vector<float> floats_;  // on their way to the recorder
  std::vector<int> indices_;
  std::vector<Product> products_;
  PendingOutputs pending_;
  std::vector<float> hidden_, logits_;
};

}  // namespace qwick::khronos
