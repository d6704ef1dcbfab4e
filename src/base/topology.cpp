#include "base/topology.h"

#include <hwloc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>

#include "base/kernel_file.h"
#include "base/strings.h"

namespace qwick {
namespace {

using TopologyHandle = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using CpuSet = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

TopologyHandle load_cores() {
  // The plugins pull in OpenCL, X11 and libxml2 to find devices, and only the environment can turn them off.
  static std::once_flag once;
  std::call_once(once, [] { setenv("HWLOC_PLUGINS_PATH", "", 0); });

  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) return {nullptr, hwloc_topology_destroy};
  TopologyHandle topology(raw, hwloc_topology_destroy);
  // This component would move the thread to each CPU in turn, to learn what Linux has already said.
  hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_cache_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  if (hwloc_topology_load(raw) != 0) topology.reset();
  return topology;
}

CpuSet affinity_mask(hwloc_topology_t topology, const std::filesystem::path& root) {
  CpuSet mask(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  const std::optional<std::string> list = KernelFile(root / "proc/self/status").word_after("Cpus_allowed_list:");
  const bool known = (list && hwloc_bitmap_list_sscanf(mask.get(), list->c_str()) == 0) ||
                     hwloc_get_cpubind(topology, mask.get(), HWLOC_CPUBIND_THREAD) == 0;
  if (!known) hwloc_bitmap_fill(mask.get());
  return mask;
}

std::string processor_name(hwloc_topology_t topology) {
  hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
  const char* name = hwloc_obj_get_info_by_name(package ? package : hwloc_get_root_obj(topology), "CPUModel");
  return std::string(trim_space(name ? name : ""));
}

}  // namespace

Topology read_topology(const std::filesystem::path& root) {
  const TopologyHandle handle = load_cores();
  if (!handle) {
    const int count = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
    return {.cores = count, .hardware_threads = count, .allowed_cores = count};
  }
  hwloc_topology_t topology = handle.get();
  const CpuSet mask = affinity_mask(topology, root);
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);  // some sandboxes show no cores
  int allowed = 0;
  for (hwloc_obj_t core = hwloc_get_obj_by_depth(topology, depth, 0); core; core = core->next_cousin) {
    allowed += hwloc_bitmap_intersects(core->cpuset, mask.get());
  }
  return {.processor = processor_name(topology),
          .cores = static_cast<int>(hwloc_get_nbobjs_by_depth(topology, depth)),
          .hardware_threads = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU),
          .allowed_cores = std::max(1, allowed)};
}

}  // namespace qwick
