#include "base/os/windows/win32.h"

namespace qwick {

OwnedHandle open_handle(const std::filesystem::path& path, DWORD access, DWORD disposition, DWORD flags) {
  HANDLE handle =
      CreateFileW(path.c_str(), access, kShareAll, nullptr, disposition, flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  return OwnedHandle(handle == INVALID_HANDLE_VALUE ? nullptr : handle);
}

// The causes that callers tell apart become the standard's. The others keep the system's more exact words.
std::error_code last_error() {
  switch (const DWORD code = GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
      return std::make_error_code(std::errc::no_such_file_or_directory);
    case ERROR_DIRECTORY:
      return std::make_error_code(std::errc::not_a_directory);
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
      return std::make_error_code(std::errc::no_space_on_device);
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA:
    case ERROR_PIPE_NOT_CONNECTED:
      return std::make_error_code(std::errc::broken_pipe);
    case ERROR_BAD_EXE_FORMAT:  // whose own message needs an argument
      return std::make_error_code(std::errc::executable_format_error);
    default:
      return {static_cast<int>(code), std::system_category()};
  }
}

std::wstring to_utf16(std::string_view utf8) {
  std::wstring utf16(utf8.size(), L'\0');
  utf16.resize(MultiByteToWideChar(CP_UTF8, 0, utf8.data(), utf8.size(), utf16.data(), utf16.size()));
  return utf16;
}

std::string from_utf16(std::wstring_view utf16) {
  constexpr int kMostBytesPerUnit = 3;
  std::string utf8(kMostBytesPerUnit * utf16.size(), '\0');
  utf8.resize(WideCharToMultiByte(CP_UTF8, 0, utf16.data(), utf16.size(), utf8.data(), utf8.size(), nullptr, nullptr));
  return utf8;
}

}  // namespace qwick
