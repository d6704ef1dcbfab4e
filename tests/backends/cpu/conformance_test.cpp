#include "ops/conformance/conformance.h"

#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "support/kernels.h"

namespace qwick::test {
namespace {

class CpuKernels : public testing::TestWithParam<NamedKernels> {};

TEST_P(CpuKernels, AgreeWithTheReferenceBackEnd) {
  for (const ConformanceCase& test : conformance_cases()) {
    cpu::CpuBackend backend(*GetParam().kernels, 3);
    EXPECT_LE(test.error_of(backend), test.tolerance) << test.name;
  }
}

// Keys and values are each rounded as the inputs of a product are, and the worst result lies five deviations out.
TEST_P(CpuKernels, AttendToAnEightBitCache) {
  for (const ConformanceCase& test : conformance_cases()) {
    if (!test.name.starts_with("attention")) continue;
    cpu::CpuBackend halves(*GetParam().kernels, 1), bytes(*GetParam().kernels, 3, {}, KvType::kQ8);
    EXPECT_LE(test.error_of(bytes), 5 * 0.0091 * std::sqrt(2)) << test.name;
    test.run(halves);
    EXPECT_EQ(bytes.page_bytes() * 32, halves.page_bytes() * 17);
  }
}

TEST_P(CpuKernels, GateAccuratelyOverTheWholeRange) {
  std::vector<float> gates = {-1e30F, -200, -88, -87, 87, 88, 200, 1e30F};
  for (int i = 0; i < 1016; ++i) gates.push_back(static_cast<float>(i - 508) * 0.1037F);
  const std::vector<float> ones(gates.size(), 1);
  std::vector<float> results(gates.size());
  GetParam().kernels->gate_by_sigmoid(ones.data(), gates.data(), static_cast<int>(gates.size()), results.data());
  for (size_t i = 0; i < gates.size(); ++i) {
    const double expected = 1 / (1 + std::exp(-static_cast<double>(gates[i])));
    EXPECT_NEAR(results[i], expected, 5e-7 * expected + 1e-37) << gates[i];
  }
}

INSTANTIATE_TEST_SUITE_P(Every, CpuKernels, testing::ValuesIn(all_kernels()), testing::PrintToStringParamName());

TEST(Conformance, NoticesOneWrongKernel) {
  cpu::Kernels broken = *cpu::supported_kernels().back();
  broken.rotate = [](float* /*head*/, const float* /*rotation*/, int /*pairs*/) {};
  for (const ConformanceCase& test : conformance_cases()) {
    if (!test.name.starts_with("attention")) continue;
    cpu::CpuBackend backend(broken, 1);
    EXPECT_GT(test.error_of(backend), test.tolerance) << test.name;
  }
}

}  // namespace
}  // namespace qwick::test
