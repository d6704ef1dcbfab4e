#include <gtest/gtest.h>

#include "base/os/folders.h"
#include "base/os/mapping.h"
#include "base/os/places.h"
#include "base/os/windows/win32.h"
#include "support/environment.h"
#include "support/errors.h"
#include "support/files.h"

namespace qwick::test {
namespace {

TEST(WindowsPaths, KeepTheirDrivesAndSharesAsText) {
  EXPECT_EQ(utf8_of(absolute_path(LR"(\\nas\models\a\..\b)")), "//nas/models/b");
  EXPECT_EQ(utf8_of(absolute_path(to_path("//nas/models/b"))), "//nas/models/b");
  EXPECT_EQ(utf8_of(path_in_file_url("/C:/图/a.png")), "C:/图/a.png");
  EXPECT_EQ(utf8_of(to_path("a\xFF")), "a\uFFFD");
  const ScopedVariable home("USERPROFILE", R"(D:\用户)");
  EXPECT_EQ(utf8_of(with_home_expanded(R"(~\a.png)")), "D:/用户/a.png");
}

TEST(WindowsPaths, ANameInAModelsFileCannotLeaveItsFolder) {
  for (const char* name : {R"(..\a.bin)", "C:a.bin", R"(\a.bin)", "a/b.bin"})
    EXPECT_FALSE(is_bare_file_name(name)) << name;
  EXPECT_TRUE(is_bare_file_name("a.bin"));
}

TEST(WindowsPaths, ANameThatWindowsWouldChangeIsRefused) {
  const TemporaryFolder folder;
  for (const auto& [name, cause] : {std::pair("qwen3:8b", "no ':'"),
                                    {"a?/b", "no '?'"},
                                    {"a./b", "no dot"},
                                    {"NUL.txt", "device"},
                                    {"com1", "device"}}) {
    EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, cause, [&] { File::open_to_write(folder / name); })) << name;
  }
  EXPECT_TRUE(list_folder(folder.path()).empty());
  for (const char* name : {R"(C:\a\..\.b)", R"(\\?\C:\console)", R"(\\nas\a$\com10)"})
    EXPECT_EQ(find_fault_in_name(name), std::nullopt) << name;
}

TEST(WindowsFiles, OneThatAnotherProgramHoldsStaysAndSoDoesItsUpdate) {
  const TemporaryFolder folder;
  write_file(folder / "model", "old");
  write_file(folder / "update", "new");
  const OwnedHandle held(
      CreateFileW((folder / "model").c_str(), GENERIC_READ, FILE_SHARE_READ, nullptr, OPEN_EXISTING, 0, nullptr));
  std::error_code error;
  rename_over(folder / "update", folder / "model", error);
  EXPECT_EQ(error.value(), ERROR_SHARING_VIOLATION);
  EXPECT_EQ(read_file(folder / "model", 3) + read_file(folder / "update", 3), "oldnew");
}

TEST(WindowsMemory, OnlyTheCommittedPartIsCharged) {
  constexpr size_t kPart = 1 << 16;
  const Mapping mapping = Mapping::reserved(64ULL << 30);
  const auto state_of_part = [&](size_t part) {
    MEMORY_BASIC_INFORMATION region{};
    VirtualQuery(mapping.data() + part * kPart, &region, sizeof(region));
    return region.State;
  };
  mapping.commit(kPart, 2 * kPart);
  mapping.discard(kPart, kPart);
  EXPECT_EQ((std::vector{state_of_part(0), state_of_part(1), state_of_part(2), state_of_part(3)}),
            (std::vector<DWORD>{MEM_RESERVE, MEM_RESERVE, MEM_COMMIT, MEM_RESERVE}));
}

}  // namespace
}  // namespace qwick::test
