#pragma once

#include <windows.h>

#include <bit>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "base/os/file.h"

namespace qwick {

struct CloseWin32Handle {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using OwnedHandle = std::unique_ptr<void, CloseWin32Handle>;

// For memory that the system has allocated for its caller.
struct FreeLocal {
  void operator()(void* memory) const { LocalFree(memory); }
};

// Others may read, write, rename and remove a file that we have open, as they may on other systems.
inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

// Opens a file or a folder, or returns null and leaves the cause for last_error().
OwnedHandle open_handle(const std::filesystem::path& path, DWORD access, DWORD disposition = OPEN_EXISTING,
                        DWORD flags = 0);

inline HANDLE handle_of(const File& file) { return std::bit_cast<HANDLE>(file.handle()); }

inline OVERLAPPED at_offset(std::uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

std::error_code last_error();

// Both put U+FFFD in place of what is not a character.
std::wstring to_utf16(std::string_view utf8);
std::string from_utf16(std::wstring_view utf16);

// Calls a function that fills a buffer, and that returns the length of its text, or at least the buffer's if that is
// too small. The result is empty if it fails.
template <class Fill>
std::wstring fill_text(const Fill& fill) {
  for (std::wstring text(MAX_PATH, L'\0');;) {
    const size_t length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
    text.resize(2 * length);
  }
}

}  // namespace qwick
