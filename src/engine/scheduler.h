#pragma once

#include <list>
#include <memory>

#include "cache/prefix_cache.h"
#include "engine/request.h"
#include "engine/token_stream.h"
#include "ops/batch.h"

namespace qwick {

// Decides what each step computes, and what follows from its results. It knows no model.
class Scheduler {
 public:
  Scheduler(PrefixCache& cache, int max_rows) : cache_(cache), max_rows_(max_rows) {}

  void add(Request request, std::shared_ptr<TokenStream> stream);
  bool idle() const { return sequences_.empty(); }

  // The next step, oldest request first. It is empty only when idle.
  const Batch& schedule();
  // Call once that step has run.
  void commit();
  // Call instead if it failed. Its requests fail with it.
  void abandon(const std::exception_ptr& failure);

 private:
  // Prefill, a chunk of it and decoding all compute tokens that are known and not yet in the lease.
  struct Sequence {
    Request request;
    std::shared_ptr<TokenStream> stream;
    PenaltyTracker penalties;
    std::vector<Token> tokens;
    Lease lease;
    bool started = false;
    int scheduled_rows = 0;
    Token sampled = 0;
  };
  using Sequences = std::list<Sequence>;

  void resume(Sequence& sequence);
  int rows_wanted(const Sequence& sequence) const;
  bool make_room(Sequences::iterator sequence, int rows);
  void add_to_batch(Sequence& sequence, int rows);
  bool accept_token(Sequence& sequence);
  void set_aside(Sequence& sequence);

  PrefixCache& cache_;
  int max_rows_;
  Sequences sequences_;  // in order of arrival
  Batch batch_;
};

}  // namespace qwick
