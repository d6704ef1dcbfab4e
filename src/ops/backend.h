#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "ops/batch.h"
#include "ops/cache_memory.h"
#include "ops/operations.h"
#include "quant/coarse_matrix.h"
#include "quant/packed_matrix.h"

namespace qwick {

// A GPU. Its bits depend on how a prompt was cut into steps. It has no coarse matrices, and its pages and slots take
// their memory from the start.
struct Accelerator {
  std::string name;
  std::uint64_t free_bytes = 0;
  std::uint64_t scratch_bytes = 0;                     // beyond the decoder's estimate, once it has been configured
  bool shares_memory = false;                          // with the host, as an integrated one does
  int step_rows = 2048;                                // that keep it busy
  double step_multiply_adds = HUGE_VAL;                // that it can do before its driver suspects a hang
  int most_pages = INT32_MAX, most_slots = INT32_MAX;  // whatever is free, once it has been configured
};

// The seam between a model's mathematics and a device. Calls between begin() and finish() may only be queued, so
// nothing can be read back before finish(). One thread at a time may use a back end.
class Backend : public CacheMemory {
 public:
  virtual std::optional<Accelerator> accelerator() const { return std::nullopt; }
  // A new one on the same device or threads, for a model of other shapes. The two take turns.
  virtual std::unique_ptr<Backend> make_sibling() = 0;

  // Set-up. Weights must outlive the back end, which may run them where they lie.
  virtual void configure(const MixerShapes& shapes, int max_rows) = 0;
  virtual Matrix add_matrix(const PackedMatrix& matrix) = 0;
  virtual Vector add_vector(std::span<const float> values) = 0;
  virtual Rows add_rows(int width) = 0;
  virtual Coarse add_coarse(const CoarseMatrix& matrix) = 0;  // may also come between steps

  // A step. Each operation covers all rows of the batch.
  virtual void begin(const Batch& batch) = 0;
  virtual void embed(Matrix table, Rows out) = 0;
  virtual void norm_linear(Rows x, const Norm& norm, std::span<const Projection> projections) = 0;
  virtual void attention(const AttentionOp& op) = 0;
  // Only its keys and values.
  virtual void append_to_cache(const AttentionOp& op) = 0;
  virtual void delta_net(const DeltaNetOp& op) = 0;
  // x += weight in
  virtual void linear_residual(Rows in, Matrix weight, Rows x) = 0;
  // x += feed_forward(norm(x))
  virtual void mlp(Rows x, const Norm& norm, const Mlp& mlp) = 0;
  virtual void mixture(Rows x, const Norm& norm, const Mixture& mixture) = 0;
  // x += what the batch's injections hold for this layer
  virtual void add_deep_stack(int layer, Rows x) = 0;
  // Gives each row the x of the token before it, and the first of a text zeros. The slot keeps the last for later
  // steps.
  virtual void carry(Rows x, Rows previous) = 0;
  // Only what that would give each sequence's first row.
  virtual void recall(Rows previous) = 0;
  virtual void join(const JoinOp& op) = 0;
  // Fills the batch's outputs.
  virtual void head(Rows x, const Norm& norm, const OutputHead& head) = 0;
  // The vision tower's.
  virtual void layer_norm_linear(Rows x, const LayerNorm& norm, std::span<const Projection> projections) = 0;
  // x += affine(in)
  virtual void affine_residual(Rows in, const Affine& affine, Rows x) = 0;
  // x += mlp(x), with GELU in its tanh form
  virtual void gelu_mlp(Rows x, const GeluMlp& mlp) = 0;
  // A row of `out` is mlp() of kMergedRows rows of x, end to end, with the exact GELU.
  virtual void merge(Rows x, const GeluMlp& mlp, Rows out) = 0;
  virtual void finish() = 0;

  // Whole rows from the first on, outside a step: for checking one back end against another.
  virtual void upload(std::span<const float> values, Rows to) = 0;
  virtual void download(Rows from, std::span<float> values) = 0;

  // Any thread may call these three. Not every back end has the last two.
  virtual bool is_lost() const { return false; }
  virtual std::vector<OperationProfile> profile() const { return {}; }
  virtual Work measure_ceilings() const { return {}; }

 protected:
  // Asserts. `slots` is 0 for a model that needs none.
  static void check_batch(const Batch& batch, int max_rows, int slots);
};

inline bool has_own_memory(const Backend& backend) {
  const std::optional<Accelerator> gpu = backend.accelerator();
  return gpu && !gpu->shares_memory;
}

}  // namespace qwick
