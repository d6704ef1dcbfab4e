#include "cache/cache_file.h"

#include <gtest/gtest.h>

#include "base/os/file.h"
#include "cache/filled_cache.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/system.h"

namespace qwick::test {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kIdentity = 7;

class CacheFileTest : public testing::TestWithParam<int> {
 protected:
  void save(std::uint64_t max_bytes = 1 << 20, bool interrupted = false) {
    FilledCache filled(limits);
    for (const Tokens& tokens : {older, branch, newer}) filled.store(tokens);
    CacheFile(folder / "cache", max_bytes, kIdentity).save(filled.cache, [&] { return interrupted; });
  }

  // How much of each prompt a new process can reuse. It also checks what follows from them.
  std::vector<int> reload(const CacheLimits& room, std::uint64_t identity = kIdentity, bool go_on = true) {
    FilledCache filled(room);
    CacheFile(folder / "cache", 1 << 20, identity).load(filled.cache);
    EXPECT_TRUE(filled.cache.is_consistent({}));
    const std::vector<int> lengths = {filled.reusable(older), filled.reusable(branch), filled.reusable(newer)};
    if (!go_on) return lengths;
    for (const Tokens& tokens : {newer, branch, older}) filled.store(tokens + Tokens{1});
    return lengths;
  }

  TemporaryFolder folder;
  const fs::path path = folder / "cache/prompts/cache.bin";
  const CacheLimits limits = {.pages = 20, .slots = GetParam()};
  const Tokens older = counting(0, 70), branch = counting(0, 40) + counting(100, 40), newer = counting(500, 100);
  const std::vector<int> all = {70, 80, 100}, none = {0, 0, 0};
};

TEST_P(CacheFileTest, EntriesOutliveTheProcessWhereOnlyTheirOwnerCanReadThem) {
  save();
  EXPECT_EQ(reload(limits), all);
  if (kIsWindows) GTEST_SKIP() << "Windows has access lists in place of these bits";
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(fs::status(path.parent_path()).permissions(), fs::perms::owner_all);
}

TEST_P(CacheFileTest, TheMostValuableEntriesAreKeptWithinABound) {
  save();
  EXPECT_EQ(reload({.pages = 4, .slots = GetParam()}), (std::vector{0, 0, 100}));
  const auto whole = fs::file_size(path);
  save(whole);
  EXPECT_EQ(fs::file_size(path), whole);
  save(whole - 1);
  EXPECT_LT(fs::file_size(path), whole);
  EXPECT_EQ(reload(limits).back(), 100);
}

TEST_P(CacheFileTest, KeysAndValuesAloneAreCutToFit) {
  const int two_pages = GetParam() == 0 ? 2 * kPageTokens : 0;
  save();
  EXPECT_EQ(reload({.pages = 2, .slots = GetParam()}, kIdentity, /*go_on=*/false), (std::vector{0, 0, two_pages}));
  const size_t bound = 5 * (TokenMemory().page_bytes() + kPageTokens * sizeof(Token)) / 2 + 32;
  save(bound);
  EXPECT_LE(fs::file_size(path), bound);
  EXPECT_EQ(reload(limits), (std::vector{0, 0, two_pages}));
}

TEST_P(CacheFileTest, AnotherModelsFileIsDiscarded) {
  save();
  EXPECT_EQ(reload(limits, kIdentity + 1), none);
  EXPECT_FALSE(fs::exists(path));
}

TEST_P(CacheFileTest, AnyDamageDiscardsTheFile) {
  save();
  const std::string whole = read_file(path, 1 << 20);
  testing::internal::CaptureStderr();
  for (size_t place = 0; place < whole.size(); place += 37) {
    std::string flipped = whole;
    flipped[place] ^= 4;
    for (const std::string& damaged : {flipped, whole.substr(0, place)}) {
      write_file(path, damaged);
      EXPECT_EQ(reload(limits), none) << place;
    }
  }
  EXPECT_NE(testing::internal::GetCapturedStderr().find("discarded the prompt cache"), std::string::npos);
}

TEST_P(CacheFileTest, AnInterruptedSaveLeavesTheOldFile) {
  save();
  save(100, /*interrupted=*/true);
  EXPECT_EQ(reload(limits), all);
  EXPECT_EQ(std::distance(fs::directory_iterator(path.parent_path()), {}), 1);
}

TEST_P(CacheFileTest, ALinkInPlaceOfTheFolderIsRefused) {
  if (kIsWindows) GTEST_SKIP() << "the C++ library makes no symbolic links on Windows";
  fs::create_directory_symlink(folder.path(), folder / "prompts");
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "not a folder", [&] { CacheFile(folder.path(), 1, kIdentity); }));
}

INSTANTIATE_TEST_SUITE_P(DenseAndHybrid, CacheFileTest, testing::Values(0, 6));

}  // namespace
}  // namespace qwick::test
