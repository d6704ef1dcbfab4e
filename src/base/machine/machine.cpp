#include "base/machine/machine.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/machine/topology.h"
#include "base/os/file.h"
#include "base/os/limits.h"
#include "base/os/process.h"
#include "base/strings/strings.h"

namespace qwick {
namespace {

std::string count_of(int count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<int> threads_from_environment() {
  const std::optional<std::string> text = environment("OMP_NUM_THREADS");
  if (!text) return std::nullopt;
  // OpenMP takes a count for each level of nesting.
  const std::optional<int> count = parse_integer<int>(trim_space(split_at(*text, ',')[0]));
  if (count && *count >= 1 && *count <= kMaxThreads) return count;
  log_notice(fmt::format("ignoring OMP_NUM_THREADS={}: it is not a number from 1 to {}", *text, kMaxThreads));
  return std::nullopt;
}

Allowance<int> count_cores(const Topology& topology, const CoreRanking& ranking, std::optional<double> quota) {
  const int cores = std::min(ranking.size(), kMaxThreads);
  const int useful = ranking.prefill_threads(cores);
  // Round down: once the quota runs out, every thread is stopped for the rest of the period.
  if (quota && *quota < useful) {
    return {ranking.prefill_threads(static_cast<int>(*quota)),
            fmt::format("the {}'s quota of {:g} CPU{}", name_of_limited_group(), *quota, *quota == 1 ? "" : "s")};
  }
  const std::string counted = count_of(cores, "physical core");
  const std::string allowed =
      cores < topology.cores
          ? fmt::format("the {} of {} that the affinity mask or cpuset allows", counted, topology.cores)
          : "the machine's " + counted;
  return {useful, useful < cores ? "the fastest of " + allowed : allowed};
}

// Describes the CPUs of the first `threads` threads, such as " on CPUs 0,5-11".
std::string describe_cpus(const ThreadPlacement& placement, int threads) {
  std::set<int> cpus;
  for (int thread = 0; thread < threads; ++thread) {
    for (const int cpu : placement.cpus_of(thread)) cpus.insert(cpu);
  }
  if (cpus.empty()) return "";
  std::string list;
  for (const int cpu : cpus) {
    if (!cpus.contains(cpu - 1)) {
      list += fmt::format("{}{}", list.empty() ? "" : ",", cpu);
    } else if (!cpus.contains(cpu + 1)) {
      list += fmt::format("-{}", cpu);
    }
  }
  return fmt::format(" on CPU{} {}", cpus.size() == 1 ? "" : "s", list);
}

}  // namespace

ThreadChoice choose_threads(int requested, const std::filesystem::path& root) {
  if (requested < 0 || requested > kMaxThreads) {
    fail(ErrorKind::kInvalidArgument, "the number of threads must be from 1 to {}, not {}", kMaxThreads, requested);
  }
  const Topology topology = read_topology(root);
  const CoreRanking ranking(topology);
  const std::optional<double> quota = group_cpu_quota(root);

  ThreadChoice choice;
  ThreadPlacement& placement = choice.placement;
  if (const std::optional<int> count = requested > 0 ? requested : threads_from_environment()) {
    choice = {{*count, requested > 0 ? "the number asked for" : "OMP_NUM_THREADS"}};
    placement.decode_threads = *count;
  } else {
    choice = {count_cores(topology, ranking, quota)};
    placement.decode_threads = ranking.decode_threads(choice.value);
    placement.may_decode_with_fewer = true;
  }
  // A quota smaller than the affinity mask suggests that other containers share the machine. They would all choose the
  // same cores, so threads are then not pinned.
  if (!quota || *quota >= ranking.size()) placement.cpus = ranking.cpus_for(choice.value);

  if (!placement.cpus.empty()) choice.reason += "," + describe_cpus(placement, choice.value);
  if (placement.decode_threads < choice.value) {
    choice.reason += fmt::format("; {} for decoding{}", placement.decode_threads,
                                 describe_cpus(placement, placement.decode_threads));
  }
  return choice;
}

Allowance<std::uint64_t> available_memory(const std::filesystem::path& root) {
  const std::uint64_t machine = machine_free_bytes(root);
  if (const std::optional<GroupMemory> group = group_memory(root); group && group->free < machine) {
    return {group->free,
            fmt::format("what is free of the {}'s limit of {}", name_of_limited_group(), format_bytes(group->limit))};
  }
  return {machine, "the machine's free memory"};
}

std::string describe_processor() {
  const Topology topology = read_topology("/");
  return fmt::format("{}, {}, {}", topology.processor.empty() ? "unnamed processor" : topology.processor,
                     count_of(topology.cores, "core"), count_of(topology.hardware_threads, "hardware thread"));
}

}  // namespace qwick
