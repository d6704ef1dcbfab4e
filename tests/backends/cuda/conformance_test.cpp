#include "ops/conformance/conformance.h"

#include <gtest/gtest.h>

#include "backends/cuda/open.h"
#include "models/logit_errors.h"
#include "ops/conformance/fixture.h"
#include "ops/reference_backend.h"

namespace qwick::test {
namespace {

// Each case is a test of its own, so that a fault of a real GPU in one does not cost the verdicts on the others.
class CudaKernelCase : public testing::TestWithParam<ConformanceCase> {};

TEST_P(CudaKernelCase, AgreesWithTheReferenceBackEnd) {
  EXPECT_LE(GetParam().error_of(*cuda::open_backend()), GetParam().tolerance);
}

INSTANTIATE_TEST_SUITE_P(Each, CudaKernelCase, testing::ValuesIn(accelerator_cases()),
                         [](const auto& each) { return each.param.name; });

TEST(CudaKernels, AgreeWithEachSwitchTheOtherWay) {
  const cuda::Tuning tuning = cuda::parse_tuning(
      "graphs=0,overlap=0,head_start=1,carveout=100,warps=32,prefetch=0,early_experts=0,small_attention=0,wide_warps=8,"
      "stages=3,half_groups=0");
  int cases = 0;
  for (const ConformanceCase& test : accelerator_cases()) {
    if (test.name != "mlp_rotated" && test.name != "mixture_quantized" && test.name != "attention_of_qwen3") continue;
    EXPECT_LE(test.error_of(*cuda::open_backend(0, tuning)), test.tolerance) << test.name;
    ++cases;
  }
  EXPECT_EQ(cases, 3);
}

// Some GGUF files give the two different types.
TEST(CudaKernels, MultiplyAGateOfAnotherFormatThanItsUpProjection) {
  constexpr int kWidth = 96;  // which ends with half a stage
  const auto run = [](Backend& backend) {
    Fixture fixture(backend);
    const Rows x = fixture.residual(kWidth, 0.02F);
    const Norm norm = fixture.norm(kWidth);
    const auto matrix = [&](Format format) { return fixture.matrix({format, kWidth, kWidth}); };
    const Mlp mlp = {matrix(Format::kLinear8), matrix(Format::kLinear4), matrix(Format::kLinear6)};
    return fixture.run({{1, 0}, {66, 0}}, [&] { backend.mlp(x, norm, mlp, x); });
  };
  EXPECT_LT(relative_errors(run(*cuda::open_backend()), run(*make_reference_backend()), kWidth).worst_token,
            8 * 0x1p-11);
}

}  // namespace
}  // namespace qwick::test
