#include "base/sealed_file.h"

#include "base/checksum.h"
#include "base/error.h"
#include "base/log.h"
#include "base/os/file.h"

namespace qwick {
namespace {

constexpr std::uint64_t kMostBytes = 64 << 20;

std::string sealed(std::string_view conditions, std::string_view contents) {
  return fmt::format("{:016x} {:016x}\n{}", checksum(conditions), checksum(contents), contents);
}

}  // namespace

std::optional<std::string> read_sealed(const std::filesystem::path& path, std::string_view conditions) {
  try {
    const std::string file = read_file(path, kMostBytes);
    std::string contents = file.substr(file.find('\n') + 1);
    return file == sealed(conditions, contents) ? std::optional(std::move(contents)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void write_sealed(const std::filesystem::path& path, std::string_view conditions, std::string_view contents) {
  try {
    const std::string bytes = sealed(conditions, contents);
    PartialFile partial(path, PartialFile::IfAbandoned::kRemove);
    partial.file().resize(0);
    partial.file().write(0, std::as_bytes(std::span(bytes)));
    partial.commit_unsynced();
  } catch (const Error& error) {
    log_detail(fmt::format("not kept for the next run: {}", error.what()));
  }
}

}  // namespace qwick
