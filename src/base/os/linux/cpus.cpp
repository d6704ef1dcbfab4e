#include "base/os/cpus.h"

#include <algorithm>
#include <fstream>

#include "base/os/linux/kernel_file.h"
#include "base/strings/strings.h"

namespace qwick {
namespace {

// Reads a list such as "0,4-7".
CpuList parse_cpu_list(std::string_view text) {
  CpuList cpus;
  for (const std::string_view range : split_at(text, ',')) {
    const std::vector<std::string_view> ends = split_at(range, '-');
    const int last = parse_integer<int>(ends.back()).value_or(-1);
    for (int cpu = parse_integer<int>(ends.front()).value_or(0); cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

// Reads a number that Linux gives for each CPU. The result is empty unless every CPU has one and they are not all
// equal.
std::vector<double> read_ratings(const CpuList& cpus, const std::filesystem::path& root, const char* file) {
  std::vector<double> ratings;
  for (const int cpu : cpus) {
    const auto folder = root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu));
    ratings.push_back(static_cast<double>(KernelFile(folder / file).number().value_or(0)));
    if (ratings.back() == 0) return {};
  }
  if (std::ranges::min(ratings) == std::ranges::max(ratings)) ratings.clear();
  return ratings;
}

}  // namespace

CpuList allowed_cpus(const std::filesystem::path& root) {
  const std::optional<std::string> list = KernelFile(root / "proc/self/status").word_after("Cpus_allowed_list:");
  if (list) return parse_cpu_list(*list);
  return root == "/" ? thread_affinity() : CpuList();  // Some sandboxes leave that line out.
}

std::optional<int> current_cpu(const std::filesystem::path& root) {
  constexpr size_t kWordsAfterName = 37;  // the name ends at the last parenthesis, and may hold spaces
  const KernelFile stat(root / "proc/self/stat");
  if (stat.lines().empty()) return std::nullopt;
  const KernelFile::Line& words = stat.lines()[0];
  const auto name = std::find_if(words.rbegin(), words.rend(), [](const auto& word) { return word.ends_with(')'); });
  return stat.number(words.rend() - name - 1 + kWordsAfterName);
}

int processor_group_of(int /*cpu*/) { return 0; }

std::vector<double> estimate_speeds(const CpuList& cpus, const std::filesystem::path& root) {
  constexpr double kLittleCapacity = 512;  // the machine's best core has 1,024
  const std::vector<double> capacities = read_ratings(cpus, root, "cpu_capacity");
  const std::vector<double> ratings =
      capacities.empty() ? read_ratings(cpus, root, "cpufreq/cpuinfo_max_freq") : capacities;
  const KernelFile atom_file(root / "sys/devices/cpu_atom/cpus");
  const CpuList atoms = atom_file.lines().empty() ? CpuList() : parse_cpu_list(atom_file.lines()[0][0]);
  std::vector<double> speeds(cpus.size());
  for (size_t i = 0; i < cpus.size(); ++i) {
    // Both ratings are for scalar code. Intel's E-cores and ARM's little ones also have vector units half as wide.
    const bool narrow =
        std::ranges::binary_search(atoms, cpus[i]) || (!capacities.empty() && capacities[i] < kLittleCapacity);
    speeds[i] = (ratings.empty() ? 1 : ratings[i]) / (narrow ? 2 : 1);
  }
  return speeds;
}

// On ARM, /proc/cpuinfo has only part numbers. The board's name says more.
std::string name_processor(const std::filesystem::path& root) {
  std::string board;
  std::ifstream file(root / "proc/device-tree/model");
  std::getline(file, board, '\0');
  return board;
}

}  // namespace qwick
