#include "base/os/windows/limits.h"

#include <psapi.h>

#include <algorithm>

namespace qwick {
namespace {

// Outside a job the record stays empty, which means no limit.
template <class Record>
Record ask_job(JOBOBJECTINFOCLASS which) {
  Record record{};
  QueryInformationJobObject(nullptr, which, &record, sizeof(record), nullptr);
  return record;
}

}  // namespace

std::optional<double> cpu_quota_of(const JobCpuRate& job, int cpus) {
  constexpr double kWholeMachine = 10'000;
  // A job that has only a weight, or a rate that is no cap, gets all that others leave.
  if ((job.flags & JobCpuRate::kEnabled) == 0) return std::nullopt;
  if ((job.flags & JobCpuRate::kLeastAndMost) != 0) return HIWORD(job.rate) * cpus / kWholeMachine;
  if ((job.flags & JobCpuRate::kHardCap) != 0) return job.rate * cpus / kWholeMachine;
  return std::nullopt;
}

std::optional<GroupMemory> memory_of(const JOBOBJECT_EXTENDED_LIMIT_INFORMATION& job, std::uint64_t committed) {
  std::optional<std::uint64_t> limit;
  const DWORD flags = job.BasicLimitInformation.LimitFlags;
  if ((flags & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0) limit = job.JobMemoryLimit;
  if ((flags & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0)
    limit = std::min(job.ProcessMemoryLimit, limit.value_or(SIZE_MAX));
  if (!limit) return std::nullopt;
  return GroupMemory{*limit, *limit - std::min(*limit, committed)};
}

std::string_view name_of_limited_group() { return "job"; }

std::optional<double> group_cpu_quota(const std::filesystem::path& /*root*/) {
  return cpu_quota_of(ask_job<JobCpuRate>(JobObjectCpuRateControlInformation),
                      static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)));
}

std::optional<GroupMemory> group_memory(const std::filesystem::path& /*root*/) {
  PROCESS_MEMORY_COUNTERS own{};
  GetProcessMemoryInfo(GetCurrentProcess(), &own, sizeof(own));
  return memory_of(ask_job<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation), own.PagefileUsage);
}

// Without a paging file, what other programs have committed and not touched can leave less than the free memory.
std::uint64_t machine_free_bytes(const std::filesystem::path& /*root*/) {
  MEMORYSTATUSEX status = {.dwLength = sizeof(status)};
  GlobalMemoryStatusEx(&status);
  return std::min(status.ullAvailPhys, status.ullAvailPageFile);
}

}  // namespace qwick
