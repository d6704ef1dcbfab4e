#include "base/machine/topology.h"

#include <hwloc.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/os/cpus.h"
#include "base/os/process.h"
#include "base/strings/strings.h"

namespace qwick {
namespace {

using TopologyHandle = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

TopologyHandle load_cores() {
  // The plugins pull in OpenCL, X11 and libxml2 to find devices, and only the environment can turn them off.
  static std::once_flag once;
  std::call_once(once, [] { set_if_absent("HWLOC_PLUGINS_PATH", ""); });

  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) return {nullptr, hwloc_topology_destroy};
  TopologyHandle topology(raw, hwloc_topology_destroy);
  // This component would move the thread to each CPU in turn, to learn what the system has already said.
  hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_cache_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  if (hwloc_topology_load(raw) != 0) topology.reset();
  return topology;
}

std::string processor_name(hwloc_topology_t topology, const std::filesystem::path& root) {
  hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
  const char* name = hwloc_obj_get_info_by_name(package ? package : hwloc_get_root_obj(topology), "CPUModel");
  return std::string(trim_space(name != nullptr ? name : name_processor(root)));
}

std::vector<Core> allowed_cores(hwloc_topology_t topology, int depth, const std::filesystem::path& root) {
  const CpuList allowed = allowed_cpus(root);
  std::vector<Core> cores;
  CpuList first_cpus;
  for (hwloc_obj_t object = hwloc_get_obj_by_depth(topology, depth, 0); object; object = object->next_cousin) {
    Core core = {.node = hwloc_bitmap_first(object->nodeset)};
    for (int cpu = -1; (cpu = hwloc_bitmap_next(object->cpuset, cpu)) >= 0;) {
      if (allowed.empty() || std::ranges::binary_search(allowed, cpu)) core.cpus.push_back(cpu);
    }
    if (core.cpus.empty()) continue;
    core.group = processor_group_of(core.cpus[0]);
    first_cpus.push_back(core.cpus[0]);
    cores.push_back(std::move(core));
  }
  if (cores.empty()) return {Core()};
  const std::vector<double> speeds = estimate_speeds(first_cpus, root);
  for (size_t i = 0; i < cores.size(); ++i) cores[i].speed = speeds[i];
  return cores;
}

int current_node(hwloc_topology_t topology, const std::filesystem::path& root) {
  const std::optional<int> cpu = current_cpu(root);
  const hwloc_obj* unit = cpu ? hwloc_get_pu_obj_by_os_index(topology, *cpu) : nullptr;
  return unit != nullptr ? hwloc_bitmap_first(unit->nodeset) : 0;
}

}  // namespace

Topology read_topology(const std::filesystem::path& root) {
  const TopologyHandle handle = load_cores();
  if (!handle) {
    const int count = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
    return {.cores = count, .hardware_threads = count, .allowed = std::vector<Core>(count)};
  }
  hwloc_topology_t topology = handle.get();
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);  // some sandboxes show no cores
  return {.processor = processor_name(topology, root),
          .cores = static_cast<int>(hwloc_get_nbobjs_by_depth(topology, depth)),
          .hardware_threads = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU),
          .allowed = allowed_cores(topology, depth, root),
          .current_node = current_node(topology, root)};
}

}  // namespace qwick
