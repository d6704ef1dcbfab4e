#include "base/os/streams.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/strings/strings.h"

namespace qwick {

std::error_code write_all(Descriptor descriptor, std::string_view bytes, IfFull if_full) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN && if_full == IfFull::kWait) {
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return {errno, std::generic_category()};
    }
  }
  return {};
}

bool is_pipe_or_file(Descriptor descriptor) {
  struct stat status{};
  // Node.js hands down sockets for pipes.
  return fstat(descriptor, &status) == 0 &&
         (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || S_ISREG(status.st_mode));
}

std::optional<Descriptor> descriptor_named(std::string_view path) {
  constexpr std::string_view kFolder = "/dev/fd/";
  if (path == "/dev/stdout") return kStandardOutput;
  if (path == "/dev/stderr") return kStandardError;
  return path.starts_with(kFolder) ? parse_integer<int>(path.substr(kFolder.size())) : std::nullopt;
}

bool leads_to_standard_input(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::equivalent(path, "/dev/stdin", ignored);
}

std::string_view name_of_null_device() { return "/dev/null"; }

Stream open_stream_to_read(const std::filesystem::path& path) { return Stream(std::fopen(path.c_str(), "rb")); }
Stream open_stream_to_append(const std::filesystem::path& path) { return Stream(std::fopen(path.c_str(), "ae")); }
Descriptor descriptor_of(const Stream& stream) { return fileno(stream.get()); }

std::optional<std::string> read_more(std::FILE* stream) {
  if (std::feof(stream) != 0) return "";  // A terminal would wait for a second Ctrl-D.
  std::string bytes(1 << 16, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), stream));
  return std::ferror(stream) != 0 ? std::nullopt : std::optional(std::move(bytes));
}

}  // namespace qwick
