#include <gtest/gtest.h>

#include <numeric>

#include "backends/cuda/decoding.h"
#include "backends/cuda/emulation/device.h"
#include "backends/cuda/kernels/rows.h"
#include "backends/cuda/queue.h"
#include "backends/cuda/replies.h"
#include "base/machine/machine.h"
#include "support/errors.h"

// What the back end makes of CUDA's runtime, and of its failures.
namespace qwick::test {
namespace {

using cuda::emulation::condition;
using cuda::emulation::counts;

class CudaRuntime : public testing::Test {
 protected:
  void TearDown() override { condition = {}; }

  static constexpr int kSteps = 5;
  const ModelFile& file = tiny_model("qwen3", Quantization::kQ4);
  std::vector<TokenLogprobs> decode(std::string_view tuning = "") const {
    return decode_steps(file, *cuda::open_backend(0, cuda::parse_tuning(tuning)), 3, kSteps);
  }
};

TEST_F(CudaRuntime, RepeatedStepsRunAsGraphsAndGiveTheSameBits) {
  const int before = counts.graph_launches;
  const std::vector<TokenLogprobs> direct = decode("graphs=0");
  EXPECT_EQ(counts.graph_launches, before);
  EXPECT_EQ(decode("head_start=0"), direct);
  EXPECT_EQ(counts.graph_launches - before, kSteps - 1);
  EXPECT_EQ(decode("head_start=4"), direct);
  EXPECT_EQ(counts.graph_launches - before, 3 * (kSteps - 1)) << "A step with a head start has two graphs.";
}

TEST_F(CudaRuntime, StepsThatGiveLogitsRunAsGraphsToo) {
  const std::unique_ptr<Backend> backend = cuda::open_backend();
  Feeder feeder(file, *backend);
  const std::vector<Token> tokens = {1, 2};
  const std::vector<float> first = feeder.run(tokens, kOneByOne);
  const int before = counts.direct_launches;
  EXPECT_EQ(feeder.run(tokens, kOneByOne), first);
  EXPECT_EQ(counts.direct_launches, before);
}

TEST_F(CudaRuntime, ARoundOfDraftsWaitsForTheGpuOnce) {
  Replier replier(tiny_model("qwen3_5_moe", Quantization::kQ4), {.pages = 4, .slots = 4});
  const auto extra_waits = [&](bool may_defer) {
    const int before = counts.waits;
    const int steps = replier.generate(biased_requests(1, 6), {.draft_depth = 3, .may_defer = may_defer}).steps;
    return counts.waits - before - steps;
  };
  extra_waits(true);  // This gives the buffers their sizes.
  EXPECT_GT(extra_waits(false), 0);
  EXPECT_EQ(extra_waits(true), 0);
}

TEST_F(CudaRuntime, AChainNeverLeavesTheGpuIdleWhetherThatIsEarlyOrLate) {
  Replier replier(file, {.pages = 4});
  const std::vector<Request> requests = biased_requests(2, 8);
  const Replier::Outcome plain = replier.generate(requests, {});
  for (const bool is_eager : {false, true}) {
    condition.is_eager = is_eager;
    const int waits = counts.waits, launches = counts.direct_launches;
    EXPECT_EQ(replier.generate(requests, {.may_chain = true}).replies, plain.replies);
    EXPECT_EQ(counts.waits - waits, 2) << "The host waits for the prompts, and for the last token.";
    EXPECT_EQ(counts.direct_launches == launches, is_eager) << "The second time, every step is a graph.";
  }
}

TEST_F(CudaRuntime, TheProfileKeepsUpWithAChain) {
  Replier replier(file, {.pages = 4});
  Scheduler scheduler(replier.cache(), {.rows = 8, .sequences = 1, .may_chain = true}, {}, {});
  scheduler.add(biased_requests(1, 6)[0], std::make_shared<TokenStream>(6));
  for (double seconds = 0; !scheduler.idle(); scheduler.commit()) {
    run_step(scheduler, replier.decoder());
    const double now = replier.backend().profile()[static_cast<int>(Operation::kMlp)].seconds;
    EXPECT_GT(now, std::exchange(seconds, now));
  }
}

TEST_F(CudaRuntime, AChainThatFailsDoesNotSpoilTheNext) {
  Replier replier(file, {.pages = 4}, "graphs=0");
  const auto generate = [&] { return replier.generate(biased_requests(1, 6), {.may_chain = true}).replies; };
  const auto expected = generate();
  const int before = counts.direct_launches;
  generate();
  const int halfway = counts.direct_launches + (counts.direct_launches - before) / 2;
  condition.is_eager = true;
  condition.skips = [&](const cuda::Launch& /*launch*/) {
    if (counts.direct_launches == halfway) condition.of_launching = cudaErrorLaunchOutOfResources;
    return false;
  };
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "could not start a kernel", generate));
  condition = {};
  EXPECT_EQ(generate(), expected);
}

TEST_F(CudaRuntime, AGraphThatCannotBeMadeIsTriedOnceAndCostsNoStep) {
  const std::vector<TokenLogprobs> expected = decode("graphs=0");
  for (cudaError_t* status : {&condition.of_capturing, &condition.of_instantiating, &condition.of_launching_graphs}) {
    condition = {};
    *status = cudaErrorMemoryAllocation;
    const int before = counts.captures;
    testing::internal::CaptureStderr();
    EXPECT_EQ(decode("head_start=0"), expected);
    EXPECT_NE(testing::internal::GetCapturedStderr().find("without a CUDA graph"), std::string::npos);
    EXPECT_EQ(counts.captures - before, 1);
  }
}

TEST_F(CudaRuntime, AnOldDriverGetsGraphsWithoutOverlap) {
  condition.driver_version = 12020;
  const int before = counts.graph_launches;
  decode();
  EXPECT_GT(counts.graph_launches, before);
}

TEST_F(CudaRuntime, GraphsKeepWithinTheirMemoryOnADriverThatTakesMuchForEachKernel) {
  constexpr int kKernels = 300, kKernelBytes = 64 << 10;
  condition.driver_version = 12030;
  condition.skips = [](const cuda::Launch& /*launch*/) { return true; };
  cuda::Queue queue(0, {.head_start = 0});
  for (int step = 0; step < 2 * 20; ++step) {
    queue.begin_step();
    queue.expect_repeats();
    for (int i = 0; i < kKernels; ++i) queue.add(cuda::close_kernel(), {{1 + step / 2}, cuda::kWarpThreads}, {});
    queue.finish_step();
    ASSERT_LE(counts.kernels_in_graphs, cuda::kGraphBytes / kKernelBytes);
  }
  EXPECT_GT(counts.kernels_in_graphs, cuda::kGraphBytes / kKernelBytes - 2 * kKernels);
}

TEST_F(CudaRuntime, AFaultLosesTheGpuForEveryBackEndOnIt) {
  const std::unique_ptr<Backend> backend = cuda::open_backend(), sibling = backend->make_sibling();
  Feeder feeder(file, *backend);
  const auto step = [&] { feeder.run(std::vector<Token>{1}, kWhole); };
  step();
  EXPECT_FALSE(backend->is_lost());
  condition.has_faulted = true;
  for (int attempt = 0; attempt < 2; ++attempt) EXPECT_TRUE(fails_with(ErrorKind::kIo, "the GPU is lost", step));
  EXPECT_TRUE(backend->is_lost());
  EXPECT_TRUE(sibling->is_lost());
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "illegal memory access", [] { cuda::open_backend(); }));
}

TEST_F(CudaRuntime, AKernelThatCannotStartFailsOnlyItsStep) {
  const std::unique_ptr<Backend> backend = cuda::open_backend();
  Feeder feeder(file, *backend);
  const std::vector<Token> tokens = {1, 2, 3};
  const std::vector<float> expected = feeder.run(tokens, kWhole);
  condition.of_launching = cudaErrorLaunchOutOfResources;
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "could not start a kernel", [&] { feeder.run(tokens, kOneByOne); }));
  EXPECT_FALSE(backend->is_lost());
  condition = {};
  feeder.batch().clear();
  feeder.finish(0);
  EXPECT_EQ(feeder.run(tokens, kWhole), expected);
}

TEST_F(CudaRuntime, AnIntegratedGpuHasTheHostsMemory) {
  condition.free_bytes = 1;  // as when the page cache has the rest
  EXPECT_TRUE(cuda::open_backend()->capabilities().has_own_memory());
  EXPECT_EQ(cuda::open_backend()->free_bytes(), 1);
  condition.is_integrated = true;
  EXPECT_EQ(cuda::open_backend()->capabilities().memory, Capabilities::Memory::kSharedWithHost);
  EXPECT_GT(cuda::open_backend()->free_bytes(), available_memory().value / 2);
}

TEST_F(CudaRuntime, ADriverThatCannotCompileTheKernelsIsNamed) {
  condition.of_loading = cudaErrorUnsupportedPtxVersion;
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported, "update the driver, or add 90 to", [] { cuda::open_backend(); }));
}

TEST_F(CudaRuntime, AnUploadMayExceedItsStagingAndOutliveItsSource) {
  cuda::Queue queue(0, {});
  std::vector<int> expected(3 << 20), actual(expected.size());
  std::iota(expected.begin(), expected.end(), 0);
  cuda::Buffer buffer(queue);
  queue.upload(buffer.get<int>(expected.size()), std::vector(expected).data(), sizeof(int) * expected.size());
  queue.download(actual.data(), buffer.as<int>(), sizeof(int) * actual.size());
  EXPECT_TRUE(actual == expected);
}

TEST(CudaTuning, RefusesWhatItDoesNotKnow) {
  EXPECT_EQ(cuda::parse_tuning("graphs=0,warps=32").warps, 32);
  EXPECT_TRUE(
      fails_with(ErrorKind::kInvalidArgument, "takes NAME=NUMBER for graphs", [] { cuda::parse_tuning("graph=0"); }));
  for (const char* list : {"warps", "warps=0", "warps=many", "stages=5", "wide_warps=6"}) {
    EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "takes a number from", [&] { cuda::parse_tuning(list); }))
        << list;
  }
}

}  // namespace
}  // namespace qwick::test
