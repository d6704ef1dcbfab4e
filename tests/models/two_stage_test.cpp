#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/isa.h"
#include "base/error.h"
#include "ops/conformance/random_tensors.h"
#include "support/kernels.h"

namespace qwick::test {
namespace {

constexpr int kWidth = 256, kVocabulary = 1500, kRows = 26;
using RowsOfLogits = std::vector<std::vector<float>>;

// The first rows of the same random inputs, through the same random head.
RowsOfLogits score(const cpu::Kernels& kernels, int threads, Format format, int rows, Scoring scoring) {
  cpu::CpuBackend backend(kernels, threads);
  backend.configure({}, kRows);
  RandomTensors random(backend);
  const OutputHead head = random.head_with_coarse_copy({format, kVocabulary, kWidth});
  const Rows x = backend.add_rows(kWidth);
  backend.upload(random.values(size_t{kRows} * kWidth, -1, 1), x);
  const std::vector<PageId> pages = {0};
  Batch batch;
  batch.add_text(std::vector<Token>(rows), 0, pages, kNoSlot);
  RowsOfLogits logits(rows, std::vector<float>(kVocabulary));
  for (int row = 0; row < rows; ++row) batch.outputs.push_back({.row = row, .logits = logits[row], .scoring = scoring});
  backend.begin(batch);
  backend.head(x, random.norm(kWidth), head);
  backend.finish();
  return logits;
}

class TwoStage : public testing::TestWithParam<NamedKernels> {};

TEST_P(TwoStage, GivesTheBestTokenTheFullHeadsBitsWhateverTheBatchAndThreads) {
  const cpu::Kernels& kernels = *GetParam().kernels;
  for (const Format format : {Format::kLinear6, Format::kNested6, Format::kBf16}) {
    const RowsOfLogits full = score(kernels, 1, format, kRows, Scoring::kFull);
    const RowsOfLogits together = score(kernels, 3, format, kRows, Scoring::kTwoStage);
    for (int row = 0; row < kRows; ++row) {
      const auto best = std::ranges::max_element(full[row]) - full[row].begin();
      EXPECT_EQ(together[row][best], full[row][best]);
      EXPECT_NE(together[row], full[row]);
    }
    for (const int rows : {1, 3}) {
      EXPECT_EQ(score(kernels, 1, format, rows, Scoring::kTwoStage).back(), together[rows - 1]);
    }
  }
}

TEST(Drafts, FromLogitsThatAreNotNumbersAreOnlyWrong) {
  cpu::CpuBackend backend(*cpu::supported_kernels().back(), 1);
  backend.configure({}, 1);
  RandomTensors random(backend);
  const OutputHead head = random.head_with_coarse_copy({Format::kF16, kVocabulary, kWidth});
  const Rows x = backend.add_rows(kWidth);
  backend.upload(std::vector<float>(kWidth, NAN), x);
  const auto sample = [&](Scoring scoring) {
    const PageId page = 0;
    Token token = -1;
    Batch batch;
    batch.add_text(std::vector<Token>(1), 0, {&page, 1}, kNoSlot);
    batch.outputs = {{.token = &token, .scoring = scoring}};
    backend.begin(batch);
    backend.head(x, random.norm(kWidth), head);
    return token;
  };
  EXPECT_EQ(sample(Scoring::kDraft), 0);
  EXPECT_THROW(sample(Scoring::kTwoStage), Error);
}

INSTANTIATE_TEST_SUITE_P(Every, TwoStage, testing::ValuesIn(all_kernels()), testing::PrintToStringParamName());

}  // namespace
}  // namespace qwick::test
