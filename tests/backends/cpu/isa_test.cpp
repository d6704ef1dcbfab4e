#include "backends/cpu/isa.h"

#include <gtest/gtest.h>

#include "support/environment.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

class Isa : public testing::Test {
 protected:
  ScopedVariable isa_{"QWICK_ISA", std::nullopt};
};

TEST_F(Isa, TheBestIsChosenByDefault) { EXPECT_EQ(&cpu::choose_kernels(), cpu::supported_kernels().back()); }

TEST_F(Isa, TheEnvironmentForcesALowerOne) {
  isa_.set("portable");
  EXPECT_STREQ(cpu::choose_kernels().name, "portable");
}

TEST_F(Isa, AnUnknownOneListsTheChoices) {
  isa_.set("mmx");
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported, "can run only: portable", cpu::choose_kernels));
}

}  // namespace
}  // namespace qwick::test
