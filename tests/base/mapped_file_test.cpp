#include "base/os/mapped_file.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "support/files.h"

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
  fs::rename(folder / "other", path);
  EXPECT_FALSE(file.was_written_to() || file.take_status_change());
  EXPECT_EQ(std::ranges::count(file.bytes(), 'x'), kSize);
}

TEST_F(Mapped, AnotherMappingsFaultStillEndsTheProcess) {
  const MappedFile watched(path);
  const Mapping plain = Mapping::read_only(File::open_to_read(path));
  fs::resize_file(path, 0);
  EXPECT_DEATH(static_cast<void>(*plain.as<volatile char>() == 'x'), "");
}

}  // namespace
}  // namespace qwick::test
