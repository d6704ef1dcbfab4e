#include "cli/text_input.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/file.h"
#include "base/utf8.h"

namespace qwick::cli {
namespace {

constexpr size_t kMaxInputBytes = 256 << 20;
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

bool is_utf16(std::string_view bytes) { return bytes.starts_with("\xFE\xFF") || bytes.starts_with("\xFF\xFE"); }

// A lone surrogate comes out as invalid UTF-8, for the caller to find.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) return 0;
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code_point = unit(at);
    if ((code_point & 0xFC00) == 0xD800 && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      code_point = 0x10000 + ((code_point & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_utf8(text, code_point);
  }
  return text;
}

std::string with_plain_lines(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    // Files that were joined with cat have a mark at the start of each.
    if ((plain.empty() || plain.back() == '\n') && text.starts_with(kUtf8Mark)) {
      text.remove_prefix(kUtf8Mark.size());
      continue;
    }
    plain += text[0] == '\r' ? '\n' : text[0];
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return plain;
}

[[noreturn]] void fail_to_read(std::string_view origin) {
  const int code = errno;
  fail(code == ENOENT ? ErrorKind::kNotFound : ErrorKind::kIo, "cannot read {}: {}", origin,
       std::generic_category().message(code));
}

std::string read_to_end(std::FILE* file, std::string_view origin) {
  std::string bytes;
  std::array<char, 1 << 16> buffer{};
  while (std::feof(file) == 0) {
    const size_t count = std::fread(buffer.data(), 1, buffer.size(), file);
    if (std::ferror(file) != 0) fail_to_read(origin);
    if (bytes.size() + count > kMaxInputBytes) {
      fail(ErrorKind::kInvalidArgument, "{} is longer than the limit of {}", origin, format_bytes(kMaxInputBytes));
    }
    bytes.append(buffer.data(), count);
  }
  return bytes;
}

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

}  // namespace

std::string decode_unchecked(std::string_view bytes) {
  return is_utf16(bytes) ? with_plain_lines(from_utf16(bytes, bytes[0] == '\xFE')) : with_plain_lines(bytes);
}

std::string decode_text(std::string_view bytes, std::string_view origin) {
  std::string text = decode_unchecked(bytes);
  // NULs come from UTF-32, from UTF-16 without its mark, and from files that are not text.
  const size_t bad = std::min(find_invalid_utf8(text), text.find('\0'));
  if (bad != std::string::npos) {
    const auto line = 1 + std::ranges::count(std::string_view(text).substr(0, bad), '\n');
    fail(ErrorKind::kInvalidArgument, "{}{} {} {} text; convert it to UTF-8",
         text.find('\n') == std::string::npos ? "" : fmt::format("line {} of ", line), origin,
         text[bad] == '\0' ? "holds a NUL byte, so it is not plain" : "is not", is_utf16(bytes) ? "UTF-16" : "UTF-8");
  }
  return text;
}

std::string read_bytes(const std::string& path) {
  if (path == "-") return read_to_end(stdin, "standard input");
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "rb"));
  if (!file) fail_to_read(path);
  return read_to_end(file.get(), path);
}

std::string read_text(const std::string& path) {
  return decode_text(read_bytes(path), path == "-" ? std::string_view("standard input") : path);
}

bool input_is_terminal() { return isatty(STDIN_FILENO) != 0; }

}  // namespace qwick::cli
