#include "base/os/limits.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "base/os/linux/kernel_file.h"
#include "base/os/paths.h"
#include "base/strings/strings.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

// Version 1 has a hierarchy for each controller. Version 2 has a single one, whose list of controllers is empty.
constexpr std::string_view kVersion2;

bool lists(std::string_view list, std::string_view name) { return std::ranges::count(split_at(list, ','), name) > 0; }

// Lines of /proc/self/cgroup read "4:cpu,cpuacct:/path".
std::optional<fs::path> own_group(const fs::path& root, std::string_view controller) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string_view> fields = split_at(line, ':');
    if (fields.size() >= 3 && lists(fields[1], controller))
      return to_path(line.substr(fields[0].size() + fields[1].size() + 2));
  }
  return std::nullopt;
}

// The folders from the top of the mounted hierarchy down to this process's group.
std::vector<fs::path> group_folders(const fs::path& root, std::string_view controller) {
  const std::optional<fs::path> group = own_group(root, controller);
  if (!group) return {};
  // "id parent device top mount-point options... - type source options". A later mount hides an earlier one.
  const KernelFile mounts(root / "proc/self/mountinfo");
  const auto mount = std::find_if(mounts.lines().rbegin(), mounts.lines().rend(), [&](const KernelFile::Line& line) {
    if (line.size() < 10) return false;
    const std::string& type = line[line.size() - 3];
    return controller == kVersion2 ? type == "cgroup2" : type == "cgroup" && lists(line.back(), controller);
  });
  if (mount == mounts.lines().rend()) return {};

  std::vector<fs::path> folders = {root / to_path((*mount)[4]).relative_path()};
  for (const fs::path& step : group->lexically_relative(to_path((*mount)[3]))) {
    if (step == "." || step == "..") break;  // a container may see only the top
    folders.push_back(folders.back() / step);
  }
  return folders;
}

}  // namespace

std::string_view name_of_limited_group() { return "cgroup"; }

std::optional<double> group_cpu_quota(const fs::path& root) {
  std::optional<double> tightest;
  const auto consider = [&](std::optional<std::uint64_t> quota, std::optional<std::uint64_t> period) {
    if (!quota || period.value_or(0) == 0) return;
    const double cpus = static_cast<double>(*quota) / static_cast<double>(*period);
    tightest = std::min(cpus, tightest.value_or(cpus));
  };
  for (const fs::path& folder : group_folders(root, "cpu")) {
    consider(KernelFile(folder / "cpu.cfs_quota_us").number(), KernelFile(folder / "cpu.cfs_period_us").number());
  }
  for (const fs::path& folder : group_folders(root, kVersion2)) {
    const KernelFile limit(folder / "cpu.max");
    consider(limit.number(0), limit.number(1));
  }
  return tightest;
}

std::optional<GroupMemory> group_memory(const fs::path& root) {
  constexpr std::uint64_t kNoLimit = 1ULL << 62;  // version 1 writes a number just under 2^63
  std::optional<GroupMemory> tightest;
  const auto consider = [&](std::optional<std::uint64_t> limit, std::uint64_t held) {
    if (limit.value_or(kNoLimit) >= kNoLimit) return;
    const std::uint64_t free = *limit - std::min(*limit, held);
    if (!tightest || free < tightest->free) tightest = {*limit, free};
  };
  // Shared memory and tmpfs count as cache but cannot be dropped, and they are on neither of these two lists.
  const auto held_bytes = [](const KernelFile& usage, const KernelFile& stat, const std::string& prefix) {
    const std::uint64_t used = usage.number().value_or(0);
    return used - std::min(used, stat.number_after(prefix + "active_file").value_or(0) +
                                     stat.number_after(prefix + "inactive_file").value_or(0));
  };
  for (const fs::path& folder : group_folders(root, "memory")) {
    const KernelFile stat(folder / "memory.stat");
    const std::uint64_t held = held_bytes(KernelFile(folder / "memory.usage_in_bytes"), stat, "total_");
    consider(KernelFile(folder / "memory.limit_in_bytes").number(), held);
    consider(stat.number_after("hierarchical_memory_limit"), held);  // covers parents that are not mounted
  }
  for (const fs::path& folder : group_folders(root, kVersion2)) {
    const std::uint64_t held =
        held_bytes(KernelFile(folder / "memory.current"), KernelFile(folder / "memory.stat"), "");
    consider(KernelFile(folder / "memory.max").number(), held);
    consider(KernelFile(folder / "memory.high").number(), held);  // past it, the kernel throttles us to a crawl
  }
  return tightest;
}

std::uint64_t machine_free_bytes(const fs::path& root) {
  constexpr std::uint64_t kKibibyte = 1024;
  const std::optional<std::uint64_t> reported = KernelFile(root / "proc/meminfo").number_after("MemAvailable:");
  return reported ? *reported * kKibibyte : static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

}  // namespace qwick
