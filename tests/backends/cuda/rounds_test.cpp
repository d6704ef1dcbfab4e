#include <gtest/gtest.h>

#include "backends/cuda/replies.h"
#include "models/tiny_model.h"

// Steps that the host does not wait for.
namespace qwick::test {
namespace {

TEST(CudaRounds, ChangeNeitherTheDraftsNorTheReply) {
  Replier replier(tiny_model("qwen3_5_moe", Quantization::kQ4), {.pages = 4, .slots = 4});
  const auto with = [&](const Replier::Style& style) { return replier.generate(biased_requests(2, 10), style); };
  const Replier::Outcome plain = with({}), apart = with({.draft_depth = 3, .may_defer = false}),
                         together = with({.draft_depth = 3});
  EXPECT_EQ(apart.replies, plain.replies);
  EXPECT_EQ(together.replies, plain.replies);
  const DraftCounts& drafts = together.statistics.drafts;
  EXPECT_EQ(drafts.accepted, apart.statistics.drafts.accepted);
  EXPECT_GT(drafts.accepted, 0);
  EXPECT_LT(drafts.accepted, drafts.made);
}

class CudaChains : public testing::TestWithParam<std::string> {};

// The first reply stops early, and the second changes its penalties. The next turn then drafts from what they left.
TEST_P(CudaChains, ChangeNeitherTheRepliesNorWhatTheyLeaveInTheCache) {
  const auto converse = [&](bool may_chain) {
    Replier replier(tiny_model(GetParam(), Quantization::kQ4), {.pages = 8, .slots = 8});
    std::vector<Request> requests = biased_requests(2, 8);
    for (Request& request : requests) request.use_cache = true;
    requests[0].stop_tokens = {9};
    requests[0].penalties.bias[9] = 270;
    requests[1].penalties.reset_token = 9;
    const Replier::Outcome first = replier.generate(requests, {.may_chain = may_chain});
    EXPECT_GT(first.replies[0].size(), 2);
    EXPECT_LT(first.replies[0].size(), 8);
    const auto snapshots = replier.snapshots();
    size_t known = 0;
    for (size_t i = 0; i < requests.size(); ++i) {
      for (const TokenLogprobs& each : first.replies[i]) requests[i].prompt.push_back(each.token);
      known += requests[i].prompt.size() - 1;
      requests[i].max_tokens = 4;
      requests[i].stop_tokens = {};
    }
    const Replier::Outcome second = replier.generate(requests, {.draft_depth = 1});
    EXPECT_EQ(second.statistics.cached_tokens, known);
    return std::tuple(first.replies, snapshots, second.replies, second.statistics.drafts.accepted);
  };
  EXPECT_EQ(converse(true), converse(false));
}

INSTANTIATE_TEST_SUITE_P(DenseAndHybrid, CudaChains, testing::Values("qwen3", "qwen3_5_moe"));

// The speculator would take many steps to change its mind, so this steps one sequence by hand.
TEST(CudaRounds, CanTakeTurnsWithChainsWithinAReply) {
  const auto generate = [](bool may_chain) {
    Replier replier(tiny_model("qwen3_5_moe", Quantization::kQ4), {.pages = 4, .slots = 4});
    const Decoder& decoder = replier.decoder();
    const Forward forward = [&](const Batch& batch) { decoder.forward(batch); };
    Request request = biased_requests(1, 30)[0];
    request.logprobs = 1;
    const auto stream = std::make_shared<TokenStream>(request.max_tokens);
    Statistics statistics;
    Sequence sequence(request, stream, replier.cache(), statistics, forward, nullptr);
    EXPECT_TRUE(sequence.start({}));
    std::vector<float> draft_scores;  // These show any change in what the MTP head reads.
    const auto start = [&](int drafts, std::optional<int> link) {
      Batch batch;
      sequence.make_room();
      sequence.take_rows(64);
      sequence.take_draft_rows(DraftSource::kMtp, drafts);
      for (int level = 0; level < drafts; ++level, batch.clear()) {
        TokenLogprobs score = {.token = 3};
        sequence.ask_for_draft(batch, level);
        batch.outputs.back().logprobs = &score;
        decoder.draft(batch, level);
        draft_scores.push_back(score.logprob);
      }
      sequence.add_to(batch);
      batch.link = link;
      decoder.forward(batch);
      return batch;
    };
    const auto step = [&](int drafts) {
      start(drafts, std::nullopt);
      sequence.commit();
    };
    step(0);
    for (int turn = 0; turn < 3; ++turn) {
      step(2);
      if (may_chain) {
        const Batch first = start(0, 0);
        Batch second = {.link = 1};
        sequence.make_room_for_link();
        sequence.add_link(second, first.placeholder_of(0));
        decoder.forward(second);
        for (const Batch& batch : {first, second}) {
          decoder.collect(batch);
          sequence.commit();
        }
      } else {
        for (int i = 0; i < 2; ++i) step(0);
      }
    }
    EXPECT_GT(statistics.drafts.accepted, 0);
    std::vector<TokenLogprobs> reply;
    while (const TokenStream::Event* event = stream->next({})) reply.push_back(*event->logprobs);
    return std::pair(reply, draft_scores);
  };
  EXPECT_EQ(generate(true), generate(false));
}

TEST(CudaSteps, GiveManySequencesTheBitsThatFewGet) {
  constexpr int kSequences = 34;  // more than one launch of attention, or of sampling, takes
  Replier replier(tiny_model("qwen3", Quantization::kQ4), {.pages = 2 * kSequences});
  std::vector<Request> requests = biased_requests(kSequences, 3);
  for (Request& request : requests) request.prompt.resize(1);
  const std::vector<TokenLogprobs> alone = replier.generate({requests.back()}, {}).replies.back();
  EXPECT_EQ(alone.size(), 3);
  EXPECT_EQ(replier.generate(requests, {.may_chain = true}).replies.back(), alone);
}

}  // namespace
}  // namespace qwick::test
