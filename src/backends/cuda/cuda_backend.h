#pragma once

#include <map>

#include "backends/cuda/kernels/attention.h"
#include "backends/cuda/kernels/delta_net.h"
#include "backends/cuda/multiplier.h"
#include "backends/cuda/step_tables.h"
#include "backends/cuda/tensors.h"
#include "ops/backend.h"

namespace qwick::cuda {

// Turns operations into kernels. This code is the same on a card and in the tests' emulation of one.
class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(std::unique_ptr<Device> device) : queue_(std::move(device)) {}

  std::optional<Accelerator> accelerator() const override;
  std::unique_ptr<Backend> make_sibling() override;
  void configure(const MixerShapes& shapes, int max_rows) override;
  Matrix add_matrix(const PackedMatrix& matrix) override { return tensors_.add(matrix); }
  Vector add_vector(std::span<const float> values) override { return tensors_.add(values); }
  Rows add_rows(int width) override { return tensors_.add_rows(width, max_rows_); }
  Coarse add_coarse(const CoarseMatrix& matrix) override;

  size_t page_bytes() const override;
  size_t slot_bytes() const override;
  void allocate_cache(int pages, int slots) override;
  void discard(CacheUnit /*unit*/, std::int32_t /*id*/) override {}  // pages and slots each keep their share
  void copy(CacheUnit unit, std::int32_t from, std::int32_t to) override;
  void save(CacheUnit unit, std::int32_t id, size_t offset, std::span<std::byte> to) const override;
  void restore(CacheUnit unit, std::int32_t id, size_t offset, std::span<const std::byte> from) override;

  void begin(const Batch& batch) override;
  void embed(Matrix table, Rows out) override;
  void norm_linear(Rows x, const Norm& norm, std::span<const Projection> projections) override;
  void attention(const AttentionOp& op) override;
  void append_to_cache(const AttentionOp& op) override;
  void delta_net(const DeltaNetOp& op) override;
  void linear_residual(Rows in, Matrix weight, Rows x) override;
  void mlp(Rows x, const Norm& norm, const Mlp& mlp) override;
  void mixture(Rows x, const Norm& norm, const Mixture& mixture) override;
  void add_deep_stack(int layer, Rows x) override;
  void carry(Rows x, Rows previous) override;
  void recall(Rows previous) override;
  void join(const JoinOp& op) override;
  void head(Rows x, const Norm& norm, const OutputHead& head) override;
  void layer_norm_linear(Rows x, const LayerNorm& norm, std::span<const Projection> projections) override;
  void affine_residual(Rows in, const Affine& affine, Rows x) override;
  void gelu_mlp(Rows x, const GeluMlp& mlp) override;
  void merge(Rows x, const GeluMlp& mlp, Rows out) override;
  void finish() override;

  void upload(std::span<const float> values, Rows to) override;
  void download(Rows from, std::span<float> values) override;

  std::vector<OperationProfile> profile() const override { return queue_.profile(); }
  Work measure_ceilings() const override;

 private:
  // One matrix of every expert.
  struct ExpertMatrices {
    const DeviceMatrix* on_card = nullptr;
    DeviceMatrix largest{};
  };
  struct ExpertTables {
    explicit ExpertTables(Queue& queue) : memory(queue) {}
    Buffer memory;
    ExpertMatrices gate, up, down;
  };

  int rows() const { return batch_->rows(); }
  ProductPart part_for(Matrix weight, Rows out) const;
  void project(const FloatInput& input, std::span<const Projection> projections);
  std::byte* address(CacheUnit unit, std::int32_t id) const;
  // A slot, and a row of the draft log, hold each DeltaNet layer's part and then the carried row.
  CacheView slots_from(int layer) const;
  CacheView log_from(int layer) const;
  size_t log_row_bytes() const;
  size_t split_attention_bytes() const;
  void add_carry(const float* x, Rows previous);

  void configure_attention();
  AttentionArguments attention_arguments(const AttentionOp& op);
  void add_append(const AttentionArguments& arguments);
  void configure_delta_net();
  const ExpertTables& tables_for(const Mixture& mixture);
  void add_sampling(int first, int count, const float* logits, int vocabulary);
  void deliver_stand_ins();
  void deliver_results();
  FloatInput add_layer_norm(Rows x, const LayerNorm& norm);
  void add_affine(const FloatInput& input, int tokens, const Affine& affine, float* out, Epilogue epilogue);
  FloatInput add_up_to_gelu(Rows x, const GeluMlp& mlp, int tokens, bool is_exact);

  Queue queue_;
  Tensors tensors_{queue_};
  StepTables step_{queue_};
  Multiplier multiplier_{queue_};
  MixerShapes shapes_;
  int max_rows_ = 0;
  AttentionKernels attention_kernels_{};
  DeltaShape delta_shape_{};
  DeltaKernels delta_kernels_{};
  std::map<Matrix, ExpertTables> expert_tables_;  // by router

  Buffer pages_{queue_}, slots_{queue_}, draft_log_{queue_};
  int slot_count_ = 0;
  Buffer frequencies_{queue_}, axes_{queue_}, rotations_{queue_};
  Buffer counters_{queue_};  // zeros, except while a kernel runs
  // An operation may use any of these, and none keeps anything for the next.
  Buffer halves_{queue_}, floats_{queue_}, more_floats_{queue_}, bookkeeping_{queue_};
  Buffer kept_drafts_{queue_};
  Buffer results_{queue_, Place::kPinned};

  const Batch* batch_ = nullptr;
  Batch::Deferral* deferral_ = nullptr;  // of the steps that are held
  bool has_rotations_ = false, has_results_ = false;
};

}  // namespace qwick::cuda
