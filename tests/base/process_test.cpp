#include "base/os/process.h"

#include <gtest/gtest.h>

#include <cstring>

#include "base/machine/machine.h"
#include "base/os/mapping.h"
#include "support/environment.h"
#include "support/files.h"

namespace qwick::test {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;

TEST(Machine, WorksWithoutProc) {
  const TemporaryFolder empty;
  EXPECT_GE(choose_threads(0, empty.path()).value, 1);
  EXPECT_GT(available_memory(empty.path()).value, 64 * kMiB);
}

TEST(Machine, PeakMemoryCountsTouchedPagesAfterTheyAreFreed) {
  const std::uint64_t size = peak_resident_bytes() + 16 * kMiB;
  std::memset(Mapping::zeroed(size).data(), 1, size);
  EXPECT_GE(peak_resident_bytes(), size - 4 * kMiB);  // the kernel updates its counters in batches
}

TEST(Environment, KeepsChineseAndLongValues) {
  const std::string value = "模型" + std::string(1000, 'x');
  ScopedVariable variable("QWICK_TEST_VALUE", value);
  EXPECT_EQ(environment("QWICK_TEST_VALUE"), value);
  variable.set("");
  EXPECT_TRUE(is_in_environment("QWICK_TEST_VALUE") && !environment("QWICK_TEST_VALUE"));
  variable.set(std::nullopt);
  EXPECT_FALSE(is_in_environment("QWICK_TEST_VALUE"));
}

}  // namespace
}  // namespace qwick::test
