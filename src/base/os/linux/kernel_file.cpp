#include "base/os/linux/kernel_file.h"

#include <fstream>
#include <iterator>
#include <sstream>

#include "base/strings/strings.h"

namespace qwick {

KernelFile::KernelFile(const std::filesystem::path& path) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    Line split(std::istream_iterator<std::string>(words), {});
    if (!split.empty()) lines_.push_back(std::move(split));
  }
}

std::optional<std::string> KernelFile::word_after(std::string_view key) const {
  for (const Line& line : lines_) {
    if (line.size() >= 2 && line[0] == key) return line[1];
  }
  return std::nullopt;
}

std::optional<std::uint64_t> KernelFile::number_after(std::string_view key) const {
  return parse_integer<std::uint64_t>(word_after(key).value_or(""));
}

std::optional<std::uint64_t> KernelFile::number(size_t column) const {
  if (lines_.empty() || column >= lines_[0].size()) return std::nullopt;
  return parse_integer<std::uint64_t>(lines_[0][column]);
}

}  // namespace qwick
