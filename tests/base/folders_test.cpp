#include "base/os/folders.h"

#include <gtest/gtest.h>

#include "base/os/mapped_file.h"
#include "support/files.h"

namespace qwick::test {
namespace {

namespace fs = std::filesystem;

TEST(Folders, ListsChineseNamesAtTheEndOfALongPath) {
  const TemporaryFolder folder;
  const fs::path deep = folder / std::string(150, 'a') / std::string(150, 'b');
  for (const char* name : {"模型/权重", "b", "a"}) File::open_to_write(deep / to_path(name));
  EXPECT_EQ(list_files_below(folder.path()), (std::vector{deep / "a", deep / "b", deep / to_path("模型/权重")}));
  EXPECT_TRUE(utf8_of(real_path(deep / to_path("模型/../模型/权重"))).ends_with("bb/模型/权重"));
  EXPECT_EQ(real_path_so_far(deep / "x/../y/z"), real_path(deep) / "y/z");
  remove_tree(deep.parent_path());
  EXPECT_TRUE(list_folder(folder.path()).empty());
}

TEST(Folders, AMissingOneIsAnErrorToListAndNoneToRemove) {
  const TemporaryFolder folder;
  std::error_code error;
  EXPECT_TRUE(list_folder(folder / "absent", error).empty());
  EXPECT_EQ(error, std::errc::no_such_file_or_directory);
  EXPECT_THROW(list_folder(folder / "absent"), fs::filesystem_error);
  EXPECT_FALSE(remove_file(folder / "absent"));
  remove_tree(folder / "absent");
}

TEST(Folders, AFileInUseIsReplacedOrRemovedAtOnceAndKeepsItsContents) {
  const TemporaryFolder folder;
  write_file(folder / "model", "first");
  {
    const MappedFile first(folder / "model");
    write_file(folder / "update", "second");
    rename_over(folder / "update", folder / "model");
    EXPECT_EQ(list_folder(folder.path()), std::vector{folder / "model"});

    const MappedFile second(folder / "model");
    fs::permissions(folder / "model", fs::perms::owner_read);
    EXPECT_TRUE(remove_file(folder / "model"));
    EXPECT_TRUE(list_folder(folder.path()).empty());
    write_file(folder / "model", "third");
    EXPECT_EQ(first.bytes(), "first");
    EXPECT_EQ(second.bytes(), "second");
    EXPECT_FALSE(first.was_written_to() || second.was_written_to());
  }
  // This listing hides nothing.
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(Folders, AFileDoesNotReplaceAFolder) {
  const TemporaryFolder folder;
  write_file(folder / "folder/kept", "");
  write_file(folder / "file", "");
  EXPECT_THROW(rename_over(folder / "file", folder / "folder"), fs::filesystem_error);
  EXPECT_EQ(list_files_below(folder.path()), (std::vector{folder / "file", folder / "folder/kept"}));
}

}  // namespace
}  // namespace qwick::test
