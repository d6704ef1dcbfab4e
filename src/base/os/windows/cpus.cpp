#include "base/os/cpus.h"

#include <algorithm>
#include <array>

#include "base/os/processor.h"
#include "base/os/windows/cpus.h"

namespace qwick {
namespace {

constexpr int kGroupSize = 64;

std::vector<int> efficiency_classes(const CpuList& cpus) {
  ULONG size = 0;
  GetSystemCpuSetInformation(nullptr, 0, &size, nullptr, 0);
  std::vector<std::byte> records(size);
  using Record = SYSTEM_CPU_SET_INFORMATION;
  if (GetSystemCpuSetInformation(reinterpret_cast<Record*>(records.data()), size, &size, nullptr, 0) == 0)
    records.clear();
  std::vector<int> classes(cpus.size());
  for (size_t offset = 0; offset < records.size();) {
    const auto& record = *reinterpret_cast<const Record*>(&records[offset]);
    offset += record.Size;
    if (record.Type != CpuSetInformation) continue;
    const auto cpu = std::ranges::find(cpus, record.CpuSet.Group * kGroupSize + record.CpuSet.LogicalProcessorIndex);
    if (cpu != cpus.end()) classes[cpu - cpus.begin()] = record.CpuSet.EfficiencyClass;
  }
  return classes;
}

}  // namespace

CpuList cpus_in(const GROUP_AFFINITY& affinity) {
  CpuList cpus;
  for (int bit = 0; bit < kGroupSize; ++bit) {
    if ((affinity.Mask >> bit & 1) != 0) cpus.push_back(affinity.Group * kGroupSize + bit);
  }
  return cpus;
}

GROUP_AFFINITY affinity_for(const CpuList& cpus) {
  GROUP_AFFINITY affinity = {.Group = static_cast<WORD>(cpus.empty() ? 0 : processor_group_of(cpus[0]))};
  for (const int cpu : cpus) {
    if (processor_group_of(cpu) == affinity.Group) affinity.Mask |= KAFFINITY{1} << cpu % kGroupSize;
  }
  return affinity;
}

// Intel's E-cores have vector units half as wide, and about three quarters of the clock. AMD's compact cores have only
// the lower clock.
std::vector<double> speeds_of_classes(std::span<const int> classes, bool is_intel) {
  constexpr double kLowerClock = 0.75;
  std::vector<double> speeds(classes.size(), 1);
  const int fastest = std::ranges::max(classes);
  for (size_t i = 0; i < classes.size(); ++i) {
    if (classes[i] < fastest) speeds[i] = kLowerClock / (is_intel ? 2 : 1);
  }
  return speeds;
}

// The masks describe only one group. If that is not narrowed, as `start /affinity` or a job would, no group is.
CpuList allowed_cpus(const std::filesystem::path& /*root*/) {
  DWORD_PTR process = 0, system = 0;
  GROUP_AFFINITY affinity{};
  if (GetProcessAffinityMask(GetCurrentProcess(), &process, &system) == 0 || process == system ||
      GetThreadGroupAffinity(GetCurrentThread(), &affinity) == 0) {
    return {};
  }
  affinity.Mask = process;
  return cpus_in(affinity);
}

std::optional<int> current_cpu(const std::filesystem::path& /*root*/) {
  PROCESSOR_NUMBER current{};
  GetCurrentProcessorNumberEx(&current);
  return current.Group * kGroupSize + current.Number;
}

int processor_group_of(int cpu) { return cpu / kGroupSize; }

std::vector<double> estimate_speeds(const CpuList& cpus, const std::filesystem::path& /*root*/) {
  return speeds_of_classes(efficiency_classes(cpus), processor_features().is_intel);
}

std::string name_processor(const std::filesystem::path& /*root*/) {
  std::array<wchar_t, MAX_PATH> name{};
  DWORD size = sizeof(name);
  const LSTATUS status = RegGetValueW(HKEY_LOCAL_MACHINE, LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
                                      L"ProcessorNameString", RRF_RT_REG_SZ, nullptr, name.data(), &size);
  return status == ERROR_SUCCESS ? from_utf16(name.data()) : "";
}

}  // namespace qwick
