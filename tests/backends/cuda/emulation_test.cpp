#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "backends/cuda/emulation/primitives.h"
#include "backends/cuda/open.h"
#include "ops/conformance/conformance.h"

namespace qwick::test {
namespace {

using namespace cuda;

class Backwards : public testing::Test {
 protected:
  void SetUp() override { emulation::runs_backwards = true; }
  void TearDown() override { emulation::runs_backwards = false; }
};

TEST_F(Backwards, TheKernelsStillAgreeWithTheReferenceBackEnd) {
  for (const ConformanceCase& test : accelerator_cases()) {
    if (test.name.starts_with("linear_")) continue;  // the formats differ in nothing that threads share
    EXPECT_LE(test.error_of(*open_backend()), test.tolerance) << test.name;
  }
}

// Each thread reads what the thread of a later warp has copied.
std::vector<Word> pass_around(bool waits, bool meets) {
  constexpr int kThreads = 64;
  const Words sevens = {{7, 7, 7, 7}};
  std::vector<Word> seen(kThreads);
  emulation::run_grid({.threads = kThreads, .shared_bytes = kThreads * sizeof(Words)}, [&] {
    wait_for_earlier_kernels();
    auto* shared = reinterpret_cast<Words*>(shared_memory());
    start_copy(shared + thread_index(), &sevens);
    close_copy_group();
    if (waits) finish_copy_groups<0>();
    if (meets) sync_block();
    seen[thread_index()] = shared[thread_index() ^ kWarpThreads].at[0];
  });
  return seen;
}

TEST(Emulation, ShowsAMissingWaitAndAMissingBarrier) {
  EXPECT_EQ(std::ranges::count(pass_around(true, true), 7), 64);
  EXPECT_EQ(std::ranges::count(pass_around(false, true), 7), 0);
  EXPECT_EQ(std::ranges::count(pass_around(true, false), 7), 32);
}

}  // namespace
}  // namespace qwick::test
