#include "backends/cpu/isa.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "support/errors.h"

namespace qwick::test {
namespace {

class Isa : public testing::Test {
  void SetUp() override { unsetenv("QWICK_ISA"); }
  void TearDown() override { unsetenv("QWICK_ISA"); }
};

TEST_F(Isa, TheBestIsChosenByDefault) { EXPECT_EQ(&cpu::choose_kernels(), cpu::supported_kernels().back()); }

TEST_F(Isa, TheEnvironmentForcesALowerOne) {
  setenv("QWICK_ISA", "portable", 1);
  EXPECT_STREQ(cpu::choose_kernels().name, "portable");
}

TEST_F(Isa, AnUnknownOneListsTheChoices) {
  setenv("QWICK_ISA", "mmx", 1);
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported, "can run only: portable", cpu::choose_kernels));
}

}  // namespace
}  // namespace qwick::test
