#include "base/os/streams.h"

#include <algorithm>
#include <cerrno>

#include "base/os/terminal.h"
#include "base/os/windows/console.h"

namespace qwick {

std::error_code write_all(Descriptor descriptor, std::string_view bytes, IfFull if_full) {
  constexpr size_t kMostBytes = 1 << 20;
  HANDLE handle = handle_of(descriptor);
  if (is_terminal(descriptor)) return write_to_console(handle, bytes);
  for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    if (WriteFile(handle, bytes.data(), std::min(bytes.size(), kMostBytes), &count, nullptr) == 0) return last_error();
    if (count > 0) continue;
    // It is a full pipe that does not block, and Windows has no way to wait for one.
    if (if_full == IfFull::kFail) return std::make_error_code(std::errc::resource_unavailable_try_again);
    Sleep(1);
  }
  return {};
}

bool is_pipe_or_file(Descriptor descriptor) {
  const DWORD type = GetFileType(handle_of(descriptor));
  return type == FILE_TYPE_PIPE || type == FILE_TYPE_DISK;
}

// Scripts that were written for other systems use these names, and mean no file in \dev.
std::optional<Descriptor> descriptor_named(std::string_view path) {
  if (path == "/dev/stdout") return kStandardOutput;
  return path == "/dev/stderr" ? std::optional(kStandardError) : std::nullopt;
}

bool leads_to_standard_input(const std::filesystem::path& /*path*/) { return false; }

std::string_view name_of_null_device() { return "NUL"; }

Stream open_stream_to_read(const std::filesystem::path& path) {
  // For a folder the C runtime would blame the permissions.
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    errno = EISDIR;
    return nullptr;
  }
  return Stream(_wfopen(path.c_str(), L"rbN"));
}

Stream open_stream_to_append(const std::filesystem::path& path) { return Stream(_wfopen(path.c_str(), L"abN")); }
Descriptor descriptor_of(const Stream& stream) { return _fileno(stream.get()); }

std::optional<std::string> read_more(std::FILE* stream) {
  if (stream == stdin && is_terminal(kStandardInput)) {
    const ConsoleLine line = read_console_line();
    return line.end == ConsoleLine::End::kEndOfInput ? line.text : line.text + '\n';
  }
  std::string bytes(1 << 16, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), stream));
  return std::ferror(stream) != 0 ? std::nullopt : std::optional(std::move(bytes));
}

}  // namespace qwick
