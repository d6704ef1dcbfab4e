#pragma once

#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <span>

#include "engine/admission.h"
#include "engine/sequence.h"
#include "engine/speculator.h"

namespace qwick {

struct StepLimits {
  int rows = 0;
  int sequences = 0;
  bool has_fixed_cost = false;  // A short step of a prompt takes nearly as long as a full one.
  bool may_chain = false;       // See Batch::link.
};

// Decides what each step computes. It knows no model.
class Scheduler {
 public:
  // It calls `forward` only for steps with no rows, to commit the accepted drafts of a sequence that stops.
  Scheduler(PrefixCache& cache, const StepLimits& limits, Speculation speculation, Forward forward,
            const PictureEncoder* encoder = nullptr);

  void add(Request request, std::shared_ptr<TokenStream> stream);
  void add(ReadAhead read_ahead);
  bool idle() const { return sequences_.empty() && read_aheads_.empty() && !has_step_under_way(); }
  Statistics statistics() const;

  // These three put the next step together, in this order. The second runs the model's MTP head, which takes a while,
  // and changes nothing that statistics() reads. The step is empty only when idle, or when all wait for a picture or
  // a constraint.
  void plan_step();
  void draft() { speculator_.run_mtp_head(); }
  const Batch& fill_batch();
  const Batch& batch() const { return batch_; }
  // While a step of a chain runs, this puts the next one together. It returns null if the chain must end.
  const Batch* extend_chain();
  // Takes in the results of the step, once it has run. If the chain was extended, batch() is then its next step.
  void commit();
  // Returns whether batch() extends a chain, and so has already been started. Until it is committed, nothing may be
  // added or planned.
  bool has_step_under_way() const { return batch_.link > 0; }
  // Replaces commit() if the step failed. The requests that were in the step fail with it.
  void abandon(const std::exception_ptr& failure);

  // Returns the picture that the encoder should work on between steps. It is null if there is none, or if a sequence is
  // still reading the encoder's last result.
  const Pixels* picture_to_encode() const;
  // After the encoder has worked on a picture, the caller reports either the time that it took or its failure.
  void count_encoding(const Pixels& picture, double seconds);
  void abandon(const Pixels& picture, const std::exception_ptr& failure);

  // Ends all work between steps, leaving what has been computed in the cache.
  void shut_down(const std::exception_ptr& failure);

 private:
  void drop_read_aheads_within(std::span<const Token> tokens, CacheScope scope);
  int snapshot_stride() const { return limits_.has_fixed_cost ? limits_.rows : 1; }
  void drop_cancelled();
  void share_rows();
  bool can_chain() const;
  void commit_beside_next_link();
  void schedule_read_ahead();
  void pause_read_ahead();

  PrefixCache& cache_;
  StepLimits limits_;
  Speculator speculator_;
  Forward forward_;
  const PictureEncoder* encoder_;
  Statistics statistics_;
  std::list<Sequence> sequences_;      // in order of arrival
  std::deque<ReadAhead> read_aheads_;  // in order of arrival
  std::optional<Sequence> reading_;    // the first read-ahead, while it runs
  Admission admission_;
  Batch batch_, next_link_;
};

}  // namespace qwick
