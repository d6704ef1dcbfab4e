#include "ops/conformance.h"

#include <gtest/gtest.h>

#include "backends/cuda/open.h"

namespace qwick::test {
namespace {

TEST(CudaKernels, AgreeWithTheReferenceBackEnd) {
  for (const ConformanceCase& test : accelerator_cases()) {
    EXPECT_LE(test.error_of(*cuda::open_backend()), test.tolerance) << test.name;
  }
}

}  // namespace
}  // namespace qwick::test
