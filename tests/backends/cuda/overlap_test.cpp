#include <gtest/gtest.h>

#include "backends/cuda/decoding.h"
#include "backends/gpu/real_widths.h"

// Only a real GPU runs kernels side by side, and only large ones overlap for long.
namespace qwick::test {
namespace {

class RealDecoding : public testing::TestWithParam<std::string> {};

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

INSTANTIATE_TEST_SUITE_P(Some, RealDecoding, testing::ValuesIn(kRealConfigs));

}  // namespace
}  // namespace qwick::test
