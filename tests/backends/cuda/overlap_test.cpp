#include <gtest/gtest.h>

#include "backends/cuda/decoding.h"
#include "backends/cuda/replies.h"
#include "backends/gpu/real_widths.h"

// Only a real GPU runs kernels side by side, and only large ones overlap for long.
namespace qwick::test {
namespace {

// A driver that refused every graph would give the same bits too, so the log must not speak of that.
class RealDecoding : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { testing::internal::CaptureStderr(); }
  void TearDown() override {
    const std::string log = testing::internal::GetCapturedStderr();
    EXPECT_EQ(log.find("without a CUDA graph"), std::string::npos) << log;
  }
};

TEST_P(RealDecoding, GivesTheSameBitsWithAndWithoutGraphsAndOverlap) {
  constexpr int kPrompt = 100, kSteps = 200;
  const ModelFile file = model_of_real_widths(GetParam(), Quantization::kQ4);
  const auto decode = [&](std::string_view tuning) {
    return decode_steps(file, *cuda::open_backend(0, cuda::parse_tuning(tuning)), kPrompt, kSteps);
  };
  const std::vector<TokenLogprobs> plain = decode("graphs=0,overlap=0");
  for (const char* tuning : {"overlap=0", "graphs=0", "early_experts=0", "head_start=0", "head_start=5", ""}) {
    const std::vector<TokenLogprobs> actual = decode(tuning);
    EXPECT_EQ(std::ranges::mismatch(actual, plain).in1 - actual.begin(), kSteps + 1)
        << "This is the first step that differs with \"" << tuning << '"';
  }
}

// Steps of 8 to 32 rows take other kernels than one row does.
TEST_P(RealDecoding, GivesManyRepliesTheSameBitsWithDraftsOrInAChain) {
  const ModelFile file = model_of_real_widths(GetParam(), Quantization::kQ4);
  const auto generate = [&](std::string_view tuning, const Replier::Style& style) {
    return Replier(file, {.pages = 32, .slots = 16}, tuning).generate(biased_requests(8, 40), style).replies;
  };
  const bool takes_placeholders = !file.config().ngrams;
  const auto plain = generate("graphs=0,overlap=0", {});
  EXPECT_TRUE(generate("", {.may_chain = takes_placeholders}) == plain);
  EXPECT_TRUE(generate("", {.draft_depth = 3, .may_defer = takes_placeholders}) == plain);
}

INSTANTIATE_TEST_SUITE_P(Some, RealDecoding, testing::ValuesIn(kRealConfigs));

}  // namespace
}  // namespace qwick::test
