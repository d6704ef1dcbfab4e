#include "base/os/file.h"

#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "base/os/direct_file.h"
#include "base/os/mapping.h"
#include "support/errors.h"
#include "support/files.h"

namespace qwick::test {
namespace {

namespace fs = std::filesystem;
using enum PartialFile::IfAbandoned;

void append(PartialFile& partial, std::string_view text) {
  partial.file().write(partial.file().size(), std::as_bytes(std::span(text)));
}

TEST(File, NamesThePathAndTheCause) {
  const TemporaryFolder folder;
  write_file(folder / "short", "abc");
  std::array<std::byte, 4> bytes{};
  EXPECT_TRUE(fails_with(ErrorKind::kNotFound, "absent", [&] { File::open_to_read(folder / "absent"); }));
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "not a file", [&] { File::open_to_read(folder.path()); }));
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "ends before", [&] { File::open_to_read(folder / "short").read(0, bytes); }));
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported, "limit is 2 bytes", [&] { read_file(folder / "short", 2); }));
}

TEST(File, ReadsAndWritesBeyondFourGibibytes) {
  constexpr std::uint64_t kOffset = (5ULL << 30) + DirectFile::kAlignment;
  const TemporaryFolder folder;
  File file = File::open_to_write(folder / "sparse");
  file.write(kOffset, std::as_bytes(std::span("far", 3)));
  EXPECT_EQ(file.size(), kOffset + 3);
  const Mapping page = Mapping::zeroed(DirectFile::kAlignment);
  DirectFile(file).read(kOffset, 3, {page.data(), page.size()});
  EXPECT_STREQ(page.as<char>(), "far");
  EXPECT_EQ(Mapping::read_only(file).as<char>()[kOffset + 2], 'r');
}

TEST(File, FormatsSizes) {
  EXPECT_EQ(format_bytes(1023), "1023 bytes");
  EXPECT_EQ(format_bytes(1536), "1.5 KiB");
  EXPECT_EQ(format_bytes(5ULL << 28), "1.25 GiB");
}

TEST(Mapping, ShowsAFileEvenAnEmptyOne) {
  const TemporaryFolder folder;
  write_file(folder / "text", "abc");
  write_file(folder / "empty", "");
  const Mapping text = Mapping::read_only(File::open_to_read(folder / "text"));
  EXPECT_EQ(std::string_view(text.as<char>(), text.size()), "abc");
  EXPECT_EQ(Mapping::read_only(File::open_to_read(folder / "empty")).size(), 0);
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, "cannot map", [] { Mapping::zeroed(1ULL << 62); }));
}

TEST(Mapping, CommitsAPartAgainAfterItIsDiscarded) {
  constexpr size_t kPart = 1 << 16;
  const Mapping mapping = Mapping::reserved(4 * kPart);
  mapping.commit(kPart, 2 * kPart);
  mapping.as<char>()[kPart] = mapping.as<char>()[2 * kPart] = 'x';
  mapping.discard(kPart, kPart + 1);
  mapping.commit(kPart, 2 * kPart);
  EXPECT_EQ(mapping.as<char>()[kPart], 0);
  EXPECT_EQ(mapping.as<char>()[2 * kPart], 'x');
}

TEST(PartialFile, TakesItsNameOnlyWhenCommitted) {
  const TemporaryFolder folder;
  PartialFile partial(folder / "new/file", kRemove);
  append(partial, "whole");
  EXPECT_FALSE(fs::exists(folder / "new/file"));
  partial.commit();
  EXPECT_EQ(read_file(folder / "new/file", 100), "whole");
  EXPECT_FALSE(fs::exists(folder / "new/file.partial"));
}

TEST(PartialFile, ResumesOrStartsAfreshAsAsked) {
  const TemporaryFolder folder;
  {
    PartialFile first(folder / "file", kKeepToResume);
    append(first, "half");
  }
  EXPECT_EQ(PartialFile(folder / "file", kKeepToResume).file().size(), 4);
  EXPECT_EQ(PartialFile(folder / "file", kRemove).file().size(), 0);
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(PartialFile, RefusesASizeThatTheDiskCannotHold) {
  const TemporaryFolder folder;
  const PartialFile partial(folder / "file", kRemove);
  partial.require_space(1);
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "too full", [&] { partial.require_space(1ULL << 62); }));
}

TEST(PartialFile, LetsOnlyOneOfManyWritersDoTheWork) {
  const TemporaryFolder folder;
  std::atomic<int> writers = 0;
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      PartialFile partial(folder / "file", kRemove);
      if (fs::exists(folder / "file")) return;
      ++writers;
      for (int i = 0; i < 1000; ++i) append(partial, "x");
      partial.commit();
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(writers, 1);
  EXPECT_EQ(fs::file_size(folder / "file"), 1000);
  EXPECT_FALSE(fs::exists(folder / "file.partial"));
}

}  // namespace
}  // namespace qwick::test
