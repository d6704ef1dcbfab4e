#include "base/os/mapped_file.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "base/os/folders.h"
#include "support/files.h"
#include "support/system.h"

namespace qwick::test {
namespace {

namespace fs = std::filesystem;

class Mapped : public testing::Test {
 protected:
  static constexpr size_t kSize = 1 << 18;

  void SetUp() override { write_file(path, std::string(kSize, 'x')); }

  const TemporaryFolder folder;
  const fs::path path = folder / "file";
};

TEST_F(Mapped, AFileThatIsCutShortReadsAsZerosAndSaysSoEvenOnceItIsPutBack) {
  if (kIsWindows) GTEST_SKIP() << "Windows lets no one cut a mapped file short";
  const MappedFile file(path);
  const fs::file_time_type time = fs::last_write_time(path);
  fs::resize_file(path, 10);
  EXPECT_EQ(std::ranges::count(file.bytes().substr(kSize / 2), '\0'), kSize / 2);
  write_file(path, std::string(kSize, 'x'));
  fs::last_write_time(path, time);
  EXPECT_TRUE(file.was_written_to());
}

TEST_F(Mapped, AFileThatIsReplacedByRenamingStaysAsItWas) {
  MappedFile file(path);
  write_file(folder / "other", "new");
  rename_over(folder / "other", path);
  EXPECT_FALSE(file.was_written_to());
  // On Windows the old file is renamed too, which costs its reader one more check.
  EXPECT_TRUE(kIsWindows || !file.take_status_change());
  EXPECT_EQ(std::ranges::count(file.bytes(), 'x'), kSize);
}

class MappedAndCopied : public Mapped {
 protected:
  void SetUp() override {
    for (size_t i = 0; i < contents.size(); ++i) contents[i] = static_cast<char>(i % 251);
    write_file(path, contents);
  }
  static std::string_view whole_page_of(const MappedFile& file) {
    return file.bytes().substr(-reinterpret_cast<std::uintptr_t>(file.bytes().data()) % kHugePageBytes, kHugePageBytes);
  }

  std::string contents = std::string(2 * kHugePageBytes + 100, 0);
};

TEST_F(MappedAndCopied, AReaderSeesTheSameBytesThroughoutAndTheCopyOutlastsTheFile) {
  if (kIsWindows) GTEST_SKIP() << "qwick uses no huge pages on Windows";
  const MappedFile file(path);
  const std::string_view part = whole_page_of(file);
  {
    const std::jthread reader([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) ASSERT_TRUE(file.bytes() == contents);
    });
    for (int time = 0; time < 5; ++time) EXPECT_TRUE(file.copy_to_huge_pages(part));
  }
  write_file(path, std::string(contents.size(), 'y'));
  EXPECT_TRUE(part == std::string_view(contents).substr(part.data() - file.bytes().data(), part.size()));
}

TEST_F(MappedAndCopied, AFileThatWasCutShortIsNotCopied) {
  if (kIsWindows) GTEST_SKIP() << "Windows lets no one cut a mapped file short";
  const MappedFile file(path);
  fs::resize_file(path, 10);
  EXPECT_FALSE(file.copy_to_huge_pages(whole_page_of(file)));
}

TEST_F(Mapped, AnotherMappingsFaultStillEndsTheProcess) {
  if (kIsWindows) GTEST_SKIP() << "Windows lets no one cut a mapped file short";
  const MappedFile watched(path);
  const Mapping plain = Mapping::read_only(File::open_to_read(path));
  fs::resize_file(path, 0);
  EXPECT_DEATH(static_cast<void>(*plain.as<volatile char>() == 'x'), "");
}

}  // namespace
}  // namespace qwick::test
