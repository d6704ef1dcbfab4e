#include "api/devices/guarded_test.h"

#include <gtest/gtest.h>

#include <latch>
#include <map>

#include "support/files.h"

namespace qwick::test {
namespace {

class Guard : public testing::Test {
 protected:
  GuardedTest test_that(const std::function<void()>& does) const {
    return {"A test",
            [=](const GuardedTest::Progress& /*progress*/) {
              does();
              return Finding{"A test", "it ran"};
            },
            folder.path(), "a driver"};
  }
  // Leaves the folder as it was in the middle of a test, which is what a crash does.
  void crash() const {
    std::map<std::filesystem::path, std::string> files;
    test_that([&] {
      for (const auto& file : std::filesystem::directory_iterator(folder.path())) files[file] = read_file(file, 100);
    }).run();
    for (const auto& [path, contents] : files) write_file(path, contents);
  }

  const TemporaryFolder folder;
  const GuardedTest sound = test_that([] {});
};

TEST_F(Guard, ATestThatEndedTheProcessTwiceIsLeftOutUntilItIsAskedForOrItsDriverChanges) {
  crash();
  EXPECT_EQ(sound.run().detail, "it ran");
  crash();
  crash();
  EXPECT_FALSE(sound.run().ok);
  GuardedTest updated = sound;
  updated.conditions = "another driver";
  EXPECT_TRUE(updated.run().ok);
  EXPECT_FALSE(sound.run().ok);
  EXPECT_TRUE(sound.run_again().ok);
  EXPECT_TRUE(sound.run().ok);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(Guard, ATestThatHangsIsGivenUpAndLeftOut) {
  const auto release = std::make_shared<std::latch>(1);
  GuardedTest stuck = test_that([=] { release->wait(); });
  stuck.patience = {};
  EXPECT_NE(stuck.run().detail.find("did not answer"), std::string::npos);
  EXPECT_NE(sound.run().detail.find("`qwick doctor` tries it again"), std::string::npos);
  release->count_down();
}

TEST_F(Guard, ATestRunsWhereNothingCanBeWritten) {
  write_file(folder / "file", "");
  GuardedTest homeless = sound;
  homeless.folder = folder / "file";
  EXPECT_TRUE(homeless.run().ok);
}

}  // namespace
}  // namespace qwick::test
