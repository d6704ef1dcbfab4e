#pragma once

#include "base/os/limits.h"
#include "base/os/windows/win32.h"

// Reads the limits of a job, which is how Windows' containers and schedulers confine processes.
namespace qwick {

// Windows' JOBOBJECT_CPU_RATE_CONTROL_INFORMATION, of which MinGW's declaration lacks a part.
struct JobCpuRate {
  static constexpr DWORD kEnabled = 0x1, kHardCap = 0x4, kLeastAndMost = 0x10;
  DWORD flags;
  DWORD rate;  // in ten thousandths of the machine; with kLeastAndMost, the high half is the most
};

std::optional<double> cpu_quota_of(const JobCpuRate& job, int cpus);
std::optional<GroupMemory> memory_of(const JOBOBJECT_EXTENDED_LIMIT_INFORMATION& job, std::uint64_t committed);

}  // namespace qwick
