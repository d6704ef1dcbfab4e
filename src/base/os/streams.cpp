#include "base/os/streams.h"

#include <fcntl.h>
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

void occupy_standard_descriptors() {
  for (const Descriptor descriptor : {kStandardInput, kStandardOutput, kStandardError}) {
    // A new descriptor takes the lowest free number. It is opened to read, so that writes still fail.
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

Stream open_stream_to_read(const std::filesystem::path& path) { return Stream(std::fopen(path.c_str(), "rb")); }
Stream open_stream_to_append(const std::filesystem::path& path) { return Stream(std::fopen(path.c_str(), "ae")); }
Descriptor descriptor_of(const Stream& stream) { return fileno(stream.get()); }

}  // namespace qwick
