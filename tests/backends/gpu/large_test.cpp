#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu/real_widths.h"
#include "models/logit_errors.h"
#include "ops/reference_backend.h"
#include "support/kernels.h"

// Sizes that would take the emulation hours: real widths, whole steps, and more keys than attention has splits.
namespace qwick::test {
namespace {

constexpr int kStepRows = 2048;
constexpr double kHalvesError = 16 * 0x1p-11, kBytesError = 16 * 0.008;

// The logits of up to 16 tokens from the end of each step.
std::vector<float> run(const ModelFile& file, Backend& backend, const std::vector<int>& steps) {
  const Decoder decoder(file, backend, kStepRows);
  const size_t vocabulary = file.config().vocabulary_size;
  std::vector<PageId> pages(pages_for(std::reduce(steps.begin(), steps.end())));
  std::iota(pages.rbegin(), pages.rend(), 0);
  backend.allocate_cache(static_cast<int>(pages.size()), 1);
  std::mt19937 random(1);
  std::vector<float> logits;
  int past = 0;
  for (const int rows : steps) {
    std::vector<Token> tokens(rows);
    for (Token& token : tokens) token = static_cast<Token>(random() % vocabulary);
    Batch batch;
    batch.add_text(tokens, std::exchange(past, past + rows), pages, 0);
    const int outputs = std::min(rows, 16);
    logits.resize(logits.size() + outputs * vocabulary);
    for (int i = 1; i <= outputs; ++i) {
      batch.outputs.push_back({.row = rows - i, .logits = std::span(logits).last(i * vocabulary).first(vocabulary)});
    }
    decoder.forward(batch);
  }
  return logits;
}

// Each step has its own kernels, so each must be right.
void expect_the_logits_of(Backend& oracle, const ModelFile& file, const std::vector<int>& steps, double limit) {
  const std::vector<float> actual = run(file, *open_gpu(), steps), expected = run(file, oracle, steps);
  const size_t vocabulary = file.config().vocabulary_size;
  size_t start = 0;
  for (const int rows : steps) {
    const size_t size = std::min(rows, 16) * vocabulary;
    const auto part = [&](const std::vector<float>& all) { return std::span(all).subspan(start, size); };
    EXPECT_LT(relative_errors(part(actual), part(expected), vocabulary).bounded_for(file),
              (makes_choices(file.config()) ? 2 : 1) * limit)
        << rows << " rows";
    start += size;
  }
  EXPECT_EQ(run(file, *open_gpu(), steps), actual) << "a second run differs";
}

void expect_the_cpus_logits(const ModelFile& file, const std::vector<int>& steps, double limit) {
  cpu::CpuBackend cpu(precise_kernels(), kRealThreads);
  expect_the_logits_of(cpu, file, steps, limit);
}

class RealWidths : public testing::TestWithParam<std::string> {};

TEST_P(RealWidths, MatchTheCpuBackEnd) {
  const std::vector<int> steps = {700, 1, 1, 1, 3, 8, 13, 33, 64, 65};
  expect_the_cpus_logits(model_of_real_widths(GetParam(), Quantization::kBf16), steps, gpu_coarseness() * kHalvesError);
  expect_the_cpus_logits(model_of_real_widths(GetParam(), Quantization::kQ4), steps, kBytesError);
}

// The CPU rounds the inputs of quantised weights to bytes, which would hide a small fault. The reference back end does
// not, and is slow, so it gets only one step for each kind of kernel.
TEST_P(RealWidths, OfFourBitsMatchTheReferenceBackEnd) {
  expect_the_logits_of(*make_reference_backend(), model_of_real_widths(GetParam(), Quantization::kQ4),
                       {65, 1, 3, 8, 17}, gpu_coarseness() * kHalvesError);
}

INSTANTIATE_TEST_SUITE_P(Some, RealWidths, testing::ValuesIn(kRealConfigs));

TEST(LongContext, MatchesTheCpuBackEnd) {
  for (const std::string name : {"qwen3", "qwen3_5", "qwen4_exp"}) {
    expect_the_cpus_logits(gpu_model(name, Quantization::kBf16), {2048, 2048, 2048, 2047, 1, 1, 16, 700, 5, 1},
                           gpu_coarseness() * kHalvesError);
  }
}

}  // namespace
}  // namespace qwick::test
