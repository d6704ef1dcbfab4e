#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/primitives.h"

namespace qwick {

// The seam between a model's mathematics and a device. The operations are coarse, so that a back end can fuse each into
// few kernels. Each also has a default in ops/defaults/, which is composed of the primitives and specifies it. So a new
// operation runs on every device once its default is written, and a new device runs every model once it has primitives.
//
// All of them come between begin() and finish(), and cover every row of the batch.
class Backend : public Primitives {
 public:
  // Makes another back end on the same device or threads, for a model of other shapes. The two must not run steps at
  // the same time.
  virtual std::unique_ptr<Backend> make_sibling() = 0;

  virtual void embed(Matrix table, Rows out);
  virtual void norm_linear(Rows x, const std::optional<Norm>& norm, std::span<const Projection> projections);
  virtual void delta_net(const DeltaNetOp& op);
  // x += weight in
  virtual void linear_residual(Rows in, Matrix weight, Rows x);
  // x += feed_forward(norm(in)), where `in` may be x itself
  virtual void mlp(Rows in, const std::optional<Norm>& norm, const Mlp& mlp, Rows x);
  virtual void mixture(Rows in, const std::optional<Norm>& norm, const Mixture& mixture, Rows x);
  // x += the rows that `compute` returns. The host runs that while the device works through what has been queued.
  using HostWork = std::function<std::span<const float>()>;
  virtual void add_from_host(const HostWork& compute, Rows x);
  // x += what the batch's injections hold for this layer
  virtual void add_deep_stack(int layer, Rows x);
  // Fills the batch's outputs, by the end of finish() at the latest.
  virtual void head(Rows x, const std::optional<Norm>& norm, const OutputHead& head);
  // Takes the place of head() in a model that has none, and fills only the outputs' hidden states.
  void final_states(Rows x, const std::optional<Norm>& norm);

  // Copies x into every stream.
  virtual void spread_streams(Rows x, Rows streams);
  // Fills the block's input and shares, and clears its output, which the block then adds to.
  virtual void read_streams(Rows streams, const StreamGate& gate, const BlockRows& block);
  // Adds to each stream its share of the block's output.
  virtual void write_streams(const BlockRows& block, Rows streams);
  virtual void add_ngrams(const NgramOp& op, Rows streams);

  // Stores the key of each block that the step completes.
  virtual void append_to_index(const IndexerOp& op);
  // Lists each row's best blocks among those that are complete with its own token. Of equals, the earlier wins.
  virtual void choose_blocks(const IndexerOp& op);

  // The MTP head pairs each token with the hidden state of the token before it. This puts that state in each row of
  // `previous`, and zeros for the first token of a text. The slot keeps the last state for the sequence's next step.
  virtual void shift_hidden_states(Rows x, Rows previous);
  // Loads the hidden state that each sequence's previous step left into that sequence's first row.
  virtual void load_last_hidden_states(Rows previous);
  virtual void mtp_input(const MtpInputOp& op);

  // The rest are the vision tower's.
  virtual void layer_norm_linear(Rows x, const LayerNorm& norm, std::span<const Projection> projections);
  // x += affine(in)
  virtual void affine_residual(Rows in, const Affine& affine, Rows x);
  // x += mlp(x), with GELU in its tanh form
  virtual void gelu_mlp(Rows x, const GeluMlp& mlp);
  // A row of `out` is mlp() of kMergedRows rows of x, end to end, with the exact GELU.
  virtual void merge_patches(Rows x, const GeluMlp& mlp, Rows out);

  // Waits for the oldest step of a chain that is under way, and fills its outputs: see Batch::link.
  virtual void collect(const Batch& /*batch*/) {}

  // Lets the back end find out from the coming steps how it decodes fastest, unless it understands the `remembered`
  // result of an earlier run. It passes a new result to `remember`.
  using Remember = std::function<void(std::string_view result)>;
  virtual void tune(std::string_view /*remembered*/, const Remember& /*remember*/) {}

  // Any thread may call these three at any time. The last two return empty results if the back end does not measure
  // itself.
  virtual bool is_lost() const { return false; }
  virtual std::vector<OperationProfile> profile() const { return {}; }
  virtual Work measure_ceilings() const { return {}; }

 protected:
  // Returns the size of a slot for a back end that uses the default recurrent operations.
  static size_t default_slot_bytes(const MixerShapes& shapes);

  Sampler sampler_;

 private:
  // Temporary rows that are in use at the same time have different roles.
  enum class Role { kInput, kSecondInput, kJoinedInputs, kGate, kHidden, kResult, kLogits };

  Rows temporary(Role role, int width) { return temporary(role, width, max_rows_); }
  Rows temporary(Role role, int width, int count);
  // Each of these four returns temporary rows with its result, or `x` itself if there is nothing to do.
  Rows normed(Rows x, const std::optional<Norm>& norm);
  Rows product(Rows in, Matrix weight, Role role, int count);
  Rows swiglu(Rows in, const Mlp& mlp, int count);
  Rows gelu_of_first_layer(Rows x, const GeluMlp& mlp, Gelu form, int count);
  void project_rows(Rows in, std::span<const Projection> projections);
  std::vector<float> normed_streams(Rows streams, const Norm& norm, int stream_width);
  void mtp_input_of_streams(const MtpInputOp& op);
  // Calls update(rows) on the host's copy of a sequence's ring.
  template <class Update>
  void with_ring(const Batch::Sequence& sequence, const Ring& ring, const Update& update) {
    ring_.resize(ring.floats());
    save(CacheUnit::kSlot, sequence.slot, offset_in_slot(ring), std::as_writable_bytes(std::span(ring_)));
    update(ring_.data());
    restore(CacheUnit::kSlot, sequence.slot, offset_in_slot(ring), std::as_bytes(std::span(ring_)));
  }
  size_t last_hidden_state_offset() const;
  void read_last_hidden_state(const Batch::Sequence& sequence, std::span<float> state) const;

  std::map<std::pair<Role, int>, Rows> temporaries_;
  // These keep their capacity, since the CPU uses some defaults in every step, and a steady step must not allocate.
  std::vector<float> downloaded_, to_upload_, ring_, index_rotations_;
  std::vector<std::uint16_t> index_keys_;
};

}  // namespace qwick
