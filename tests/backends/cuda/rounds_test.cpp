#include <gtest/gtest.h>

#include "backends/cuda/emulation/device.h"
#include "backends/cuda/open.h"
#include "engine/scheduler.h"
#include "models/decoder.h"
#include "models/tiny_model.h"
#include "support/schedule.h"

namespace qwick::test {
namespace {

struct Outcome {
  std::vector<TokenLogprobs> tokens;
  DraftCounts drafts;
  int steps = 0, waits = 0;
};

// Two replies at once. The biases leave few tokens to choose from, so that some drafts are right and penalties matter.
Outcome generate(Scheduler& scheduler, const Decoder& decoder) {
  const Request request = {.prompt = {7, 8, 9},
                           .max_tokens = 10,
                           .sampling = {.temperature = 1},
                           .penalties = {.repetition = 1.1F, .frequency = 9, .bias = {{5, 300}, {9, 290}}},
                           .use_cache = false,
                           .logprobs = 1};
  std::array<std::shared_ptr<TokenStream>, 2> streams;
  for (size_t i = 0; i < streams.size(); ++i) {
    Request own = request;
    own.sampling.seed = i;
    own.prompt[0] += static_cast<Token>(i);
    scheduler.add(own, streams[i] = std::make_shared<TokenStream>(request.max_tokens));
  }
  Outcome outcome;
  const int before = cuda::emulation::counts.waits;
  for (; !scheduler.idle(); scheduler.commit(), ++outcome.steps) decoder.forward(schedule(scheduler));
  outcome.waits = cuda::emulation::counts.waits - before;
  outcome.drafts = scheduler.statistics().drafts;
  for (const auto& stream : streams) {
    while (const TokenStream::Event* event = stream->next({})) outcome.tokens.push_back(*event->logprobs);
  }
  return outcome;
}

TEST(CudaRounds, WaitForTheGpuOnceAndChangeNeitherTheDraftsNorTheReply) {
  const std::unique_ptr<Backend> backend = cuda::open_backend();
  const Decoder decoder(tiny_model("qwen3_5_moe", Quantization::kQ4), *backend, 64, Decoder::Drafts::kAllowed);
  PrefixCache cache(*backend, {.pages = 4, .slots = 4});
  const auto with = [&](int depth, bool may_hold) {
    const auto draft = [&](Batch batch, int level) {
      if (!may_hold) batch.deferral = nullptr;
      decoder.draft(batch, level);
    };
    Scheduler scheduler(cache, {64, 8}, {depth, draft}, [&](const Batch& batch) { decoder.forward(batch); });
    return generate(scheduler, decoder);
  };
  // The first two give the buffers their sizes.
  const Outcome plain = with(0, true), apart = with(3, false), together = with(3, true);
  EXPECT_EQ(apart.tokens, plain.tokens);
  EXPECT_EQ(together.tokens, plain.tokens);
  EXPECT_EQ(together.drafts.accepted, apart.drafts.accepted);
  EXPECT_GT(together.drafts.accepted, 0);
  EXPECT_LT(together.drafts.accepted, together.drafts.made);
  EXPECT_GT(apart.waits, apart.steps);
  EXPECT_EQ(together.waits, together.steps);
}

TEST(CudaSteps, GiveManySequencesTheBitsThatFewGet) {
  constexpr int kSequences = 34;  // more than one launch of attention takes
  const std::unique_ptr<Backend> backend = cuda::open_backend();
  const Decoder decoder(tiny_model("qwen3", Quantization::kQ4), *backend, 64, Decoder::Drafts::kNone);
  PrefixCache cache(*backend, {.pages = 2 * kSequences});
  const auto last_reply = [&](Token first) {
    Scheduler scheduler(cache, {64, kSequences}, {}, [&](const Batch& batch) { decoder.forward(batch); });
    std::shared_ptr<TokenStream> stream;
    for (Token token = first; token < kSequences; ++token) {
      scheduler.add({.prompt = {token}, .max_tokens = 2, .use_cache = false, .logprobs = 1},
                    stream = std::make_shared<TokenStream>(2));
    }
    for (; !scheduler.idle(); scheduler.commit()) decoder.forward(schedule(scheduler));
    std::vector<TokenLogprobs> reply;
    while (const TokenStream::Event* event = stream->next({})) reply.push_back(*event->logprobs);
    EXPECT_EQ(reply.size(), 2);
    return reply;
  };
  EXPECT_EQ(last_reply(0), last_reply(kSequences - 1));
}

}  // namespace
}  // namespace qwick::test
