#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace qwick {

// A small table under /proc or /sys, as lines of words. One that cannot be read is empty.
class KernelFile {
 public:
  using Line = std::vector<std::string>;

  explicit KernelFile(const std::filesystem::path& path);

  const std::vector<Line>& lines() const { return lines_; }

  // The word after `key`, on the line that starts with it.
  std::optional<std::string> word_after(std::string_view key) const;
  std::optional<std::uint64_t> number_after(std::string_view key) const;
  // A word of the first line. The kernel's spellings of "no limit", "max" and -1, are not numbers.
  std::optional<std::uint64_t> number(size_t column = 0) const;

 private:
  std::vector<Line> lines_;
};

}  // namespace qwick
