#pragma once

#include "backends/khronos/cache_shelves.h"
#include "backends/khronos/product.h"
#include "backends/khronos/step_tables.h"
#include "ops/backend.h"

namespace qwick::khronos {

// Turns operations into kernels, for Vulkan and OpenCL alike. The host looks up embeddings before a step and samples
// after it.
class KhronosBackend final : public Backend {
 public:
  explicit KhronosBackend(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  std::optional<Accelerator> accelerator() const override;
  std::unique_ptr<Backend> make_sibling() override { return std::make_unique<KhronosBackend>(device_); }
  void configure(const MixerShapes& shapes, int max_rows) override;
  Matrix add_matrix(const PackedMatrix& matrix) override { return tensors_.add(matrix); }
  Vector add_vector(std::span<const float> values) override { return tensors_.add(values); }
  Rows add_rows(int width) override { return tensors_.add_rows(width, max_rows_); }
  Coarse add_coarse(const CoarseMatrix& matrix) override;

  size_t page_bytes() const override { return pages_.unit_bytes(); }
  size_t slot_bytes() const override { return slots_.unit_bytes(); }
  void allocate_cache(int pages, int slots) override;
  void discard(CacheUnit /*unit*/, std::int32_t /*id*/) override {}  // pages and slots each keep their share
  void copy(CacheUnit unit, std::int32_t from, std::int32_t to) override { shelves(unit).copy(from, to); }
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
  void carry(Rows x, Rows previous) override { add_carry(tensors_[x], previous); }
  void recall(Rows previous) override { add_carry({}, previous); }
  void join(const JoinOp& op) override;
  void head(Rows x, const Norm& norm, const OutputHead& head) override;
  void layer_norm_linear(Rows x, const LayerNorm& norm, std::span<const Projection> projections) override;
  void affine_residual(Rows in, const Affine& affine, Rows x) override;
  void gelu_mlp(Rows x, const GeluMlp& mlp) override;
  void merge(Rows x, const GeluMlp& mlp, Rows out) override;
  void finish() override;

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
  struct Awaited {
    std::span<const Batch::Output> outputs;
    size_t width = 0, vocabulary = 0;
  };

  int rows() const { return batch_->rows(); }
  const CacheShelves& shelves(CacheUnit unit) const { return unit == CacheUnit::kPage ? pages_ : slots_; }
  // For the largest step, so that the first one finds out whether there is the memory.
  Range scratch_rows(size_t width) { return scratch_.take<float>(max_rows_, width); }

  void add_norm(const NormRows& rows, const Norm& norm);
  // Each begins an operation, and so rewinds the scratch memory.
  Range normed(Rows x, const Norm& norm);
  Range normed(Rows x, const LayerNorm& norm);
  void add_product(Matrix weight, const Product& product, int tokens);
  void project(Range x, std::span<const Projection> projections);
  void add_mlp(Range x, const Mlp& mlp, Range result, int epilogue);
  void add_gelu_mlp(Rows x, const GeluMlp& mlp, int tokens, int gelu, Rows result, int epilogue);
  void add_carry(Range x, Rows previous);
  void submit_and_deliver();

  void configure_attention();
  size_t partials_bytes() const;
  HeadArguments head_arguments(int heads, int stride, const std::optional<Norm>& norm) const;
  void configure_delta_net();
  ExpertJobs add_sorting(const Mixture& mixture, Range visits, Tiling tiling);

  std::shared_ptr<Device> device_;
  Tensors tensors_{*device_};
  CacheShelves pages_{*device_};  // each layer's keys, and then its values
  // Each DeltaNet layer's part, and then the carried row.
  CacheShelves slots_{*device_}, draft_log_{*device_};
  Arena scratch_{*device_};  // no operation keeps anything there for the next
  Recorder recorder_{*device_};
  StepTables step_;
  MixerShapes shapes_;
  DeltaArguments delta_{};
  int max_rows_ = 0;

  const Batch* batch_ = nullptr;
  std::vector<float> floats_;  // on their way to the recorder
  std::vector<int> indices_;
  Awaited awaited_;
  std::vector<float> hidden_, logits_;
  Sampler sampler_;
};

}  // namespace qwick::khronos
