#include "base/os/process.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/os/linux/kernel_file.h"

namespace qwick {

int process_id() { return getpid(); }

std::filesystem::path program_folder() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

bool is_in_environment(const char* name) { return std::getenv(name) != nullptr; }

void set_environment(const char* name, const char* value) { setenv(name, value, 1); }

void set_if_absent(const char* name, const char* value) { setenv(name, value, 0); }

void unset_environment(const char* name) { unsetenv(name); }

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  return parts;
}

std::uint64_t resident_bytes() { return KernelFile("/proc/self/statm").number(1).value_or(0) * getpagesize(); }

std::uint64_t peak_resident_bytes() {
  constexpr std::uint64_t kKibibyte = 1024;
  // VmHWM is preferred, because getrusage also counts what the parent process held when it forked.
  if (const auto peak = KernelFile("/proc/self/status").number_after("VmHWM:")) return *peak * kKibibyte;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * kKibibyte;
}

std::uint64_t secure_open_files(std::uint64_t wanted) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return wanted;
  const rlimit raised = {std::min<rlim_t>(wanted, limit.rlim_max), limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

void tune_allocator() {
#ifdef __GLIBC__
  mallopt(M_ARENA_MAX, 2);
  // Left to itself the threshold rises to the largest block ever freed, and such blocks then stay resident.
  mallopt(M_MMAP_THRESHOLD, 256 << 10);
#endif
}

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace qwick
