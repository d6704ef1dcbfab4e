#include "cli/terminal/text_input.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/streams.h"

namespace qwick::cli {
namespace {

constexpr size_t kMaxInputBytes = 256 << 20;

[[noreturn]] void fail_to_read(std::string_view origin) {
  const std::error_code cause(errno, std::generic_category());
  fail_to("read", to_path(origin), cause);
}

std::string read_to_end(std::FILE* file, std::string_view origin) {
  std::string bytes;
  for (;;) {
    const std::optional<std::string> more = read_more(file);
    if (!more) fail_to_read(origin);
    if (more->empty()) return bytes;
    if (bytes.size() + more->size() > kMaxInputBytes) {
      fail(ErrorKind::kInvalidArgument, "{} is longer than the limit of {}", origin, format_bytes(kMaxInputBytes));
    }
    bytes += *more;
  }
}

}  // namespace

std::string read_bytes(const std::string& path) {
  if (path == "-") return read_to_end(stdin, "standard input");
  const Stream file = open_stream_to_read(to_path(path));
  if (!file) fail_to_read(path);
  return read_to_end(file.get(), path);
}

std::string read_text(const std::string& path, const std::string& encoding) {
  const std::string_view origin = path == "-" ? std::string_view("standard input") : path;
  return decode_text(read_bytes(path), {.origin = origin, .encoding = encoding, .remedy = kEncodingRemedy});
}

}  // namespace qwick::cli
