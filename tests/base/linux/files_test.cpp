#include <gtest/gtest.h>
#include <sys/stat.h>

#include "base/os/folders.h"
#include "support/errors.h"
#include "support/files.h"

namespace qwick::test {
namespace {

TEST(File, RefusesANamedPipeWithoutWaitingForAWriter) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "not a file", [&] { File::open_to_read(folder / "pipe"); }));
}

TEST(Folders, ALinkIsPresentAndNeverFollowed) {
  const TemporaryFolder folder;
  write_file(folder / "outside/file", "");
  make_folders(folder / "tree");
  std::filesystem::create_symlink(folder / "outside", folder / "tree/link");
  std::filesystem::create_symlink(folder / "nowhere", folder / "tree/dangling");
  EXPECT_TRUE(is_present(folder / "tree/dangling"));
  EXPECT_EQ(list_files_below(folder / "tree"), std::vector{folder / "tree/dangling"});
  remove_tree(folder / "tree");
  EXPECT_EQ(list_files_below(folder.path()), std::vector{folder / "outside/file"});
}

}  // namespace
}  // namespace qwick::test
