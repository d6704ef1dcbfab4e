#include "base/os/process.h"

#include "base/os/windows/win32.h"
// This needs windows.h first.
#include <psapi.h>

#include <cstdlib>

namespace qwick {
namespace {

PROCESS_MEMORY_COUNTERS memory_counters() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof(counters));
  return counters;
}

}  // namespace

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

std::filesystem::path program_folder() {
  const std::filesystem::path program =
      fill_text([](wchar_t* text, DWORD size) { return GetModuleFileNameW(nullptr, text, size); });
  return program.parent_path();
}

std::optional<std::string> environment(const char* name) {
  const std::wstring value =
      fill_text([&](wchar_t* text, DWORD size) { return GetEnvironmentVariableW(to_utf16(name).c_str(), text, size); });
  return value.empty() ? std::nullopt : std::optional(from_utf16(value));
}

bool is_in_environment(const char* name) { return GetEnvironmentVariableW(to_utf16(name).c_str(), nullptr, 0) > 0; }

// Libraries read the C runtime's copy, in which no variable can be empty.
void set_environment(const char* name, const char* value) {
  _wputenv_s(to_utf16(name).c_str(), to_utf16(value).c_str());
  SetEnvironmentVariableW(to_utf16(name).c_str(), to_utf16(value).c_str());
}

void set_if_absent(const char* name, const char* value) {
  if (!is_in_environment(name)) set_environment(name, value);
}

void unset_environment(const char* name) {
  _wputenv_s(to_utf16(name).c_str(), L"");
  SetEnvironmentVariableW(to_utf16(name).c_str(), nullptr);
}

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_s(&parts, &now);
  return parts;
}

std::uint64_t resident_bytes() { return memory_counters().WorkingSetSize; }

std::uint64_t peak_resident_bytes() { return memory_counters().PeakWorkingSetSize; }

// A process may have millions of handles.
std::uint64_t secure_open_files(std::uint64_t wanted) { return wanted; }

// All threads share one heap, and large blocks go straight back to the system.
void tune_allocator() {}

void release_free_memory() { HeapCompact(GetProcessHeap(), 0); }

}  // namespace qwick
