#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

// Whatever is read or written in order: the standard streams, pipes and devices. file.h has regular files.
namespace qwick {

using Descriptor = int;
inline constexpr Descriptor kStandardInput = 0, kStandardOutput = 1, kStandardError = 2;

// Writes every byte with no buffer in between, unless it returns an error. A parent such as Node.js hands down pipes
// that do not block, and the caller says whether to wait for such a pipe when it is full.
enum class IfFull { kWait, kFail };
std::error_code write_all(Descriptor descriptor, std::string_view bytes, IfFull if_full = IfFull::kWait);

// Returns false for a terminal, and for a device such as the /dev/null that nohup opens for writing only.
bool is_pipe_or_file(Descriptor descriptor);
// The open descriptor that a path such as /dev/stdout stands for, if it is one of those.
std::optional<Descriptor> descriptor_named(std::string_view path);
// Returns whether a path such as /dev/stdin leads to standard input.
bool leads_to_standard_input(const std::filesystem::path& path);
// Returns "/dev/null" or "NUL".
std::string_view name_of_null_device();

struct CloseStream {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};
using Stream = std::unique_ptr<std::FILE, CloseStream>;

// Both return null on failure, and errno then has the cause.
Stream open_stream_to_read(const std::filesystem::path& path);
Stream open_stream_to_append(const std::filesystem::path& path);
Descriptor descriptor_of(const Stream& stream);

// Returns the stream's next bytes, which are none at its end. After a failure it returns nothing, and errno has the
// cause.
std::optional<std::string> read_more(std::FILE* stream);

}  // namespace qwick
