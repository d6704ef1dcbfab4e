#include <gtest/gtest.h>

#include <algorithm>
#include <bit>

#include "backends/cpu/cpu_backend.h"
#include "ops/conformance/random_tensors.h"
#include "support/kernels.h"

namespace qwick::test {
namespace {

constexpr int kTokens = 13;

// The same random product every time, taken `step` tokens at a time.
std::vector<std::uint32_t> product_bits(const cpu::Kernels& kernels, Format format, int step) {
  constexpr int kRows = 41, kColumns = 768;
  cpu::CpuBackend backend(kernels, 1);
  backend.configure({}, kTokens);
  backend.allocate_cache(1, 1);
  RandomTensors random(backend);
  const Matrix weight = random.matrix({.format = format, .rows = kRows, .columns = kColumns});
  const std::vector<float> inputs = random.values(size_t{kTokens} * kColumns, -2, 2);
  const Rows in = backend.add_rows(kColumns), out = backend.add_rows(kRows);

  std::vector<float> results(size_t{kTokens} * kRows);
  const PageId pages[] = {0};
  for (int first = 0; first < kTokens; first += step) {
    const size_t tokens = std::min(step, kTokens - first);
    const std::span<float> part = std::span(results).subspan(first * kRows, tokens * kRows);
    Batch batch;
    batch.add_text(std::vector<Token>(tokens), 0, pages, 0);
    backend.upload(std::span(inputs).subspan(first * kColumns, tokens * kColumns), in);
    backend.upload(part, out);
    backend.begin(batch);
    backend.linear_residual(in, weight, out);
    backend.finish();
    backend.download(out, part);
  }
  std::vector<std::uint32_t> bits(results.size());
  std::ranges::transform(results, bits.begin(), [](float value) { return std::bit_cast<std::uint32_t>(value); });
  return bits;
}

class ProductBits : public testing::TestWithParam<NamedKernels> {};

// Each number of tokens has a micro-kernel of its own, and the tiny models use only some of the formats.
TEST_P(ProductBits, DoNotDependOnTheNumberOfTokensInAnyFormat) {
  for (int index = 0; index < kFormatCount; ++index) {
    const auto format = static_cast<Format>(index);
    const std::vector<std::uint32_t> singly = product_bits(*GetParam().kernels, format, 1);
    for (const int step : {2, 3, 4, 5, 8, 9, 10, kTokens}) {
      EXPECT_TRUE(product_bits(*GetParam().kernels, format, step) == singly) << traits(format).name << " by " << step;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Every, ProductBits, testing::ValuesIn(all_kernels()), testing::PrintToStringParamName());

#if defined(__aarch64__)
TEST(ArmKernels, GiveTheSameProducts) {
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    if (kernels == &cpu::portable::kKernels) continue;
    for (int index = 0; index < kFormatCount; ++index) {
      const auto format = static_cast<Format>(index);
      EXPECT_TRUE(product_bits(*kernels, format, kTokens) == product_bits(cpu::neon::kKernels, format, kTokens))
          << kernels->name << " " << traits(format).name;
    }
  }
}
#endif

}  // namespace
}  // namespace qwick::test
