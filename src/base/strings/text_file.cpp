#include "base/strings/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/error.h"
#include "base/os/file.h"
#include "base/strings/utf8.h"

namespace qwick {
namespace {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr char kUndecodable = '\xFF';  // which is part of no character in UTF-8

using Decoder = std::unique_ptr<void, decltype(&iconv_close)>;

Decoder open_decoder(const std::string& encoding) {
  // An empty name would mean the locale's, and a suffix such as //IGNORE would drop text.
  const bool is_plain_name = !encoding.empty() && encoding.find('/') == std::string::npos;
  iconv_t decoder = is_plain_name ? iconv_open(kUtf8, encoding.c_str()) : nullptr;
  if (decoder == nullptr || reinterpret_cast<std::intptr_t>(decoder) == -1) {
    fail(ErrorKind::kInvalidArgument,
         "this system has no encoding called \"{}\"; the names are those of iconv, such as GB18030", encoding);
  }
  return {decoder, iconv_close};
}

std::string encoding_of(std::string_view bytes, const std::string& unmarked) {
  if (bytes.starts_with(kUtf8Mark)) return kUtf8;
  // The byte order mark of UTF-32 begins as that of UTF-16 does.
  if (bytes.starts_with(std::string_view("\xFF\xFE\0\0", 4))) return unmarked;
  return bytes.starts_with("\xFE\xFF") || bytes.starts_with("\xFF\xFE") ? "UTF-16" : unmarked;
}

std::string to_utf8(std::string_view bytes, const std::string& encoding) {
  const Decoder decoder = open_decoder(encoding);
  std::string text;
  text.reserve(bytes.size());
  std::array<char, 1 << 16> buffer{};
  char* in = const_cast<char*>(bytes.data());  // NOLINT(cppcoreguidelines-pro-type-const-cast): iconv only reads it
  size_t in_left = bytes.size();
  for (bool is_flushed = false; !is_flushed;) {
    // Some decoders hold the last letter back until they know that no accent follows.
    is_flushed = in_left == 0;
    char* out = buffer.data();
    size_t out_left = buffer.size();
    const size_t result = iconv(decoder.get(), is_flushed ? nullptr : &in, &in_left, &out, &out_left);
    const bool is_stuck = result == static_cast<size_t>(-1) && errno != E2BIG;
    text.append(buffer.data(), out);
    if (!is_stuck) continue;
    text += kUndecodable;
    const size_t skipped = std::min<size_t>(in_left, encoding == "UTF-16" ? 2 : 1);
    in += skipped;
    in_left -= skipped;
  }
  return text;
}

std::string with_plain_lines(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    // Files that were joined with cat have a byte order mark at the start of each.
    if ((plain.empty() || plain.back() == '\n') && text.starts_with(kUtf8Mark)) {
      text.remove_prefix(kUtf8Mark.size());
      continue;
    }
    plain += text[0] == '\r' ? '\n' : text[0];
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return plain;
}

}  // namespace

void check_encoding(const std::string& encoding) { open_decoder(encoding); }

std::string decode_unchecked(std::string_view bytes, const std::string& encoding) {
  return with_plain_lines(to_utf8(bytes, encoding_of(bytes, encoding)));
}

std::string decode_text(std::string_view bytes, const TextSource& source) {
  std::string text = decode_unchecked(bytes, source.encoding);
  // NULs come from UTF-16 or UTF-32 without a mark, and from files that are not text.
  const size_t bad = std::min(find_invalid_utf8(text), text.find('\0'));
  if (bad == std::string::npos) return text;
  const auto line = 1 + std::ranges::count(std::string_view(text).substr(0, bad), '\n');
  fail(source.kind, "{}{} {} {} text; {}", text.find('\n') == std::string::npos ? "" : fmt::format("line {} of ", line),
       source.origin, text[bad] == '\0' ? "holds a NUL byte, so it is not plain" : "is not",
       encoding_of(bytes, source.encoding), source.remedy);
}

std::string read_text_file(const std::filesystem::path& path, std::uint64_t limit) {
  return decode_text(read_file(path, limit), {.origin = utf8_of(path), .kind = ErrorKind::kBadModel});
}

}  // namespace qwick
