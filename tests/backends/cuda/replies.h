#pragma once

#include <map>

#include "backends/cuda/open.h"
#include "models/decoder.h"
#include "support/schedule.h"

namespace qwick::test {

// Generates replies on the GPU as the engine does. They share a cache, which may last for several calls.
class Replier {
 public:
  struct Style {
    int draft_depth = 0;
    bool may_defer = true, may_chain = false;
  };
  struct Outcome {
    std::vector<std::vector<TokenLogprobs>> replies;
    Statistics statistics;
    int steps = 0;
  };

  Replier(const ModelFile& file, const CacheLimits& room, std::string_view tuning = "")
      : backend_(cuda::open_backend(0, tuning.empty() ? cuda::tuning_of_environment() : cuda::parse_tuning(tuning))),
        decoder_(file, *backend_, kRows, Decoder::Drafts::kAllowed),
        cache_(*backend_, {.pages = room.pages, .slots = backend_->slot_bytes() > 0 ? room.slots : 0}) {}

  Outcome generate(std::vector<Request> requests, const Style& style) {
    Speculation speculation = {.depth = style.draft_depth, .may_defer = style.may_defer};
    if (decoder_.has_mtp()) speculation.draft = [&](const Batch& batch, int level) { decoder_.draft(batch, level); };
    const bool may_chain = style.may_chain && backend_->capabilities().chains_steps;
    Scheduler scheduler(cache_, {.rows = kRows, .sequences = kRows, .may_chain = may_chain}, speculation,
                        [&](const Batch& batch) { decoder_.forward(batch); });
    std::vector<std::shared_ptr<TokenStream>> streams;
    for (Request& request : requests) {
      request.logprobs = 1;
      scheduler.add(request, streams.emplace_back(std::make_shared<TokenStream>(request.max_tokens)));
    }
    Outcome outcome;
    for (; !scheduler.idle(); scheduler.commit(), ++outcome.steps) run_step(scheduler, decoder_);
    outcome.statistics = scheduler.statistics();
    for (const auto& stream : streams) {
      std::vector<TokenLogprobs>& reply = outcome.replies.emplace_back();
      while (const TokenStream::Event* event = stream->next({})) reply.push_back(*event->logprobs);
    }
    return outcome;
  }

  const Backend& backend() const { return *backend_; }
  const Decoder& decoder() const { return decoder_; }
  PrefixCache& cache() { return cache_; }

  // Returns the recurrent state that the cache holds for each text.
  std::map<std::vector<Token>, std::vector<std::byte>> snapshots() const {
    std::map<std::vector<Token>, std::vector<std::byte>> all;
    cache_.for_each_entry([&](std::span<const Token> tokens, const Lease& lease) {
      std::vector<std::byte>& state = all[{tokens.begin(), tokens.end()}];
      state.resize(backend_->slot_bytes());
      if (!state.empty()) backend_->save(CacheUnit::kSlot, lease.slot, 0, state);
    });
    return all;
  }

 private:
  static constexpr int kRows = 64;

  std::unique_ptr<Backend> backend_;
  Decoder decoder_;
  PrefixCache cache_;
};

// The biases leave few tokens to choose from, so that some drafts are right and penalties matter.
inline std::vector<Request> biased_requests(int count, int tokens) {
  std::vector<Request> requests;
  requests.reserve(count);
  for (int i = 0; i < count; ++i) {
    requests.push_back({.prompt = {7 + i, 8, 9},
                        .max_tokens = tokens,
                        .sampling = {.temperature = 1, .seed = static_cast<std::uint64_t>(i)},
                        .penalties = {.repetition = 1.1F, .frequency = 9, .bias = {{5, 300}, {9, 290}}},
                        .use_cache = false});
  }
  return requests;
}

}  // namespace qwick::test
