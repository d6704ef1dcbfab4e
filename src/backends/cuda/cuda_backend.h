#pragma once

#include <map>

#include "backends/cuda/kernels/attention.h"
#include "backends/cuda/kernels/delta_net.h"
#include "backends/cuda/kernels/indexer.h"
#include "backends/cuda/kernels/streams.h"
#include "backends/cuda/multiplier.h"
#include "backends/cuda/step_tables.h"
#include "backends/cuda/tensors.h"
#include "ops/backend.h"

namespace qwick::cuda {

// Turns operations into kernel launches. This code is the same on a GPU and in the tests' emulation of one.
class CudaBackend final : public Backend {
 public:
  CudaBackend(int card, const Tuning& tuning) : queue_(card, tuning) {}

  Capabilities capabilities() const override;
  Footprint footprint(const MixerShapes& shapes, int max_rows) const override;
  std::optional<std::uint64_t> free_bytes() const override { return queue_.device().free_bytes(); }
  std::unique_ptr<Backend> make_sibling() override;

  // Discarding frees nothing, since pages and slots each keep their fixed share of the GPU's memory.
  void discard(CacheUnit /*unit*/, std::int32_t /*id*/) override {}
  void copy(CacheUnit unit, std::int32_t from, std::int32_t to) override;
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
  void shift_hidden_states(Rows x, Rows previous) override;
  void load_last_hidden_states(Rows previous) override;
  void mtp_input(const MtpInputOp& op) override;
  void head(Rows x, const std::optional<Norm>& norm, const OutputHead& head) override;

  void spread_streams(Rows x, Rows streams) override;
  void read_streams(Rows streams, const StreamGate& gate, const BlockRows& block) override;
  void write_streams(const BlockRows& block, Rows streams) override;
  void add_ngrams(const NgramOp& op, Rows streams) override;
  void append_to_index(const IndexerOp& op) override;
  void choose_blocks(const IndexerOp& op) override;
  void layer_norm_linear(Rows x, const LayerNorm& norm, std::span<const Projection> projections) override;
  void affine_residual(Rows in, const Affine& affine, Rows x) override;
  void gelu_mlp(Rows x, const GeluMlp& mlp) override;
  void merge_patches(Rows x, const GeluMlp& mlp, Rows out) override;

  void upload(std::span<const float> values, Rows to) override;
  void download(Rows from, std::span<float> values) override;

  void collect(const Batch& batch) override;

  bool is_lost() const override { return queue_.device().is_lost(); }
  std::vector<OperationProfile> profile() const override { return queue_.profile(); }
  Work measure_ceilings() const override;

 private:
  // The same projection (gate, up or down) of every expert, as an array on the GPU.
  struct ExpertMatrices {
    const DeviceMatrix* on_device = nullptr;
    DeviceMatrix largest{};
  };
  struct ExpertTables {
    explicit ExpertTables(Queue& queue) : memory(queue) {}
    Buffer memory;
    ExpertMatrices gate, up, down;
    bool gates_match = true;
  };

  void prepare_for_shapes() override;
  void store_matrix(const PackedMatrix& matrix) override { tensors_.add(matrix); }
  void store_vector(std::span<const float> values) override { tensors_.add(values); }
  void allocate_rows(int width, int count) override { tensors_.add_rows(width, count); }
  void allocate_units(int pages, int slots) override;
  void begin_step() override;
  void finish_step() override;

  FloatInput plain_input(Rows x) const { return {tensors_[x], nullptr, 0, width(x)}; }
  FloatInput normed_input(Rows x, const std::optional<Norm>& norm) const {
    return norm ? FloatInput{tensors_[x], tensors_[norm->weight], norm->epsilon, width(x)} : plain_input(x);
  }
  ProductPart part_for(Matrix weight, Rows out) const;
  void project(const FloatInput& input, std::span<const Projection> projections);
  std::byte* address(CacheUnit unit, std::int32_t id) const;
  // A slot, and a row of the draft log, hold each DeltaNet layer's part and then the last hidden state.
  CacheView slots_from(int layer) const;
  CacheView log_from(int layer) const;
  static size_t log_row_bytes(const MixerShapes& shapes);
  RingView view_of(const Ring& ring) const;
  RowPlaces row_places() const { return {step_.rows.on_device, step_.sequences.on_device}; }
  void add_shift(const float* x, Rows previous);

  // These two throw for a shape that no kernel runs.
  static void add_attention_to(Footprint& footprint, const MixerShapes::Attention& shape);
  static DeltaShape delta_shape_of(const MixerShapes::DeltaNet& shape);

  void configure_attention();
  const float* step_rotations();
  AttentionArguments attention_arguments(const AttentionOp& op);
  void add_append(const AttentionArguments& arguments);
  void add_split_attention(Kernel<AttentionArguments> kernel, AttentionArguments arguments,
                           const Table<SequencePart>& parts, int keys);
  IndexArguments index_arguments(const IndexerOp& op);

  StreamArguments stream_arguments(Rows streams, const BlockRows& block) const;
  Queue::Shape each_stream(int count) const { return {{rows(), count}, kStreamThreads, kStreamSharedBytes}; }
  void fill_tables(std::vector<DeviceMlp> experts, const Mixture& mixture, ExpertTables& tables);
  const ExpertTables& tables_for(const Mixture& mixture);
  void add_sampling(int first, int count, const float* logits, int vocabulary);
  void deliver_rows(std::span<const Batch::Output> outputs, const Input& input, const float* logits, int vocabulary);
  void deliver_placeholders();
  int* overflow_flag(int attention_layer) const;
  void require_no_overflow() const;
  void deliver_results(const Batch& batch);
  FloatInput add_layer_norm(Rows x, const LayerNorm& norm);
  void add_affine(const FloatInput& input, int tokens, const Affine& affine, float* out, Epilogue epilogue);
  FloatInput add_up_to_gelu(Rows x, const GeluMlp& mlp, int tokens, bool is_exact);

  Queue queue_;
  Tensors tensors_{queue_};
  StepTables step_{queue_};
  Multiplier multiplier_{queue_};
  AttentionKernels attention_kernels_{};
  DeltaShape delta_shape_{};
  DeltaKernels delta_kernels_{};
  std::map<Matrix, ExpertTables> expert_tables_;  // by router, or by the gate of a shared expert that runs alone
  ExpertTables streamed_tables_{queue_};

  Buffer pages_{queue_}, slots_{queue_}, draft_log_{queue_};
  Buffer frequencies_{queue_}, axes_{queue_}, rotations_{queue_};
  Buffer counters_{queue_};  // The counters are all zero, except while a kernel runs.
  // Any operation may use these scratch buffers, and none may rely on what an earlier operation left in them.
  Buffer halves_{queue_}, floats_{queue_}, more_floats_{queue_}, bookkeeping_{queue_};
  Buffer kept_tokens_{queue_};
  Buffer results_{queue_, MemoryKind::kPinned};
  Buffer has_overflowed_{queue_, MemoryKind::kPinned};  // set by a kernel that has a value too large for the cache

  Batch::Deferral* deferral_ = nullptr;  // receives the time that the held steps took
  bool has_rotations_ = false, has_results_ = false;
};

}  // namespace qwick::cuda
