#include "api/devices/registry.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "api/devices/adapters.h"
#include "api/devices/device_trial.h"
#include "api/devices/self_test.h"
#include "api/load/mnn_settings.h"
#include "backends/ascend/open.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/open.h"
#include "backends/khronos/open.h"
#include "base/error.h"
#include "base/log.h"
#include "base/strings/strings.h"
#include "ops/reference_backend.h"

namespace qwick {
namespace {

Allowance<int> gpu_threads() { return {1, "all that a GPU needs"}; }

Device cuda_device(int card, const StoreOptions& store) {
  return {"cuda", gpu_threads(), [=] { return cuda::open_backend(card); },
          [=] { return cuda_test(card, store).run(); }};
}

Device ascend_device(int card, const StoreOptions& store) {
  return {"ascend", gpu_threads(), [=] { return ascend::open_backend(card); },
          [=] { return ascend_test(card, store).run(); }};
}

Device adapter_device(const khronos::Adapter& adapter, const StoreOptions& store) {
  const khronos::KernelCache kernels = kernel_cache(store);
  return {adapter.facts.api, gpu_threads(), [=] { return open_backend(adapter, kernels); },
          [=] { return test_device(adapter, kernels); }};
}

// The list in ModelOptions::device, without the CPU at its end.
struct DeviceNames {
  std::vector<std::string> gpus;
  bool has_cpu = false;
};

// A comma within brackets belongs to a name, as in "llvmpipe (LLVM 15.0.6, 256 bits)".
DeviceNames read_names(std::string_view list) {
  if (list.empty()) return {};
  DeviceNames names = {{""}};
  for (int depth = 0; const char letter : list) {
    depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
    letter == ',' && depth <= 0 ? names.gpus.push_back("") : names.gpus.back().push_back(letter);
  }
  for (std::string& name : names.gpus) name = std::string(trim_space(name));
  names.has_cpu = names.gpus.size() > 1 && to_lower_case(names.gpus.back()) == "cpu";
  if (names.has_cpu) names.gpus.pop_back();
  if (std::ranges::count(names.gpus, "") > 0) {
    fail(ErrorKind::kInvalidArgument, "the list of devices \"{}\" has an empty name", list);
  }
  return names;
}

// Takes the named GPUs, or else the first so many. `usual` are the numbers of those that may be taken unasked.
template <class Find, class Make>
DeviceGroup group_of(const ModelOptions& options, const std::vector<int>& usual, const Find& find, const Make& make) {
  const DeviceNames names = read_names(options.device);
  DeviceGroup group = {.names_cpu = names.has_cpu};
  std::set<int> named;
  for (const std::string& name : names.gpus) {
    const int number = find(name);
    if (!named.insert(number).second) {
      fail(ErrorKind::kInvalidArgument, "the list of devices \"{}\" names device {} twice", options.device, number);
    }
    group.devices.push_back(make(number));
  }
  if (!named.empty()) return group;
  for (const int number : usual) {
    (std::ssize(group.devices) < options.gpu_count ? group.devices : group.spare).push_back(make(number));
  }
  return group;
}

DeviceGroup find_cpu(const ModelOptions& options, const ThreadChoice& threads) {
  return {{cpu_device(threads, options.kv_type)}};
}

DeviceGroup numbered_cards(const ModelOptions& options, std::string_view api, int count,
                           Device (*make)(int card, const StoreOptions& store)) {
  std::vector<int> cards(std::max(count, 1));  // With no card, opening the first says why.
  std::iota(cards.begin(), cards.end(), 0);
  const auto find = [&](const std::string& name) {
    const std::optional<int> card = parse_integer<int>(name);
    if (card && std::ranges::count(cards, *card) > 0) return *card;
    fail(ErrorKind::kInvalidArgument, "there is no device \"{}\"; {}'s cards go by their numbers, and it has {}", name,
         api, count);
  };
  return group_of(options, cards, find, [&](int card) { return make(card, options.store); });
}

DeviceGroup find_cuda(const ModelOptions& options, const ThreadChoice& /*threads*/) {
  return numbered_cards(options, "CUDA", cuda::count_cards(), cuda_device);
}

DeviceGroup find_ascend(const ModelOptions& options, const ThreadChoice& /*threads*/) {
  return numbered_cards(options, "CANN", ascend::count_cards(), ascend_device);
}

// Only discrete GPUs join the first unasked, since any other would hold them up.
DeviceGroup adapters_with(const khronos::Adapter& first, const ModelOptions& options) {
  const std::vector<khronos::Adapter> all = list_devices(first.facts.api);
  const auto name_of = [](const khronos::Adapter& adapter) { return adapter.facts.name; };
  std::vector<int> usual = {static_cast<int>(std::ranges::find(all, first.facts.name, name_of) - all.begin())};
  for (int number = 0; number < std::ssize(all); ++number) {
    const auto is_discrete = [&](int which) { return all[which].facts.kind == khronos::DeviceKind::kDiscrete; };
    if (number != usual[0] && is_discrete(number) && is_discrete(usual[0])) usual.push_back(number);
  }
  return group_of(
      options, usual, [&](const std::string& name) { return static_cast<int>(&pick_device(all, name) - all.data()); },
      [&](int number) { return adapter_device(all.at(number), options.store); });
}

std::string first_name(const ModelOptions& options) {
  return options.device.empty() ? "" : read_names(options.device).gpus[0];
}

DeviceGroup find_adapter(const ModelOptions& options, const ThreadChoice& /*threads*/) {
  return adapters_with(pick_device(list_devices(options.backend), first_name(options)), options);
}

DeviceGroup find_reference(const ModelOptions& /*options*/, const ThreadChoice& /*threads*/) {
  return {{reference_device()}};
}

struct BackendKind {
  std::string_view name;
  // Finds the devices that options with this name mean, and throws if there are none.
  DeviceGroup (*find)(const ModelOptions& options, const ThreadChoice& threads);
};

constexpr std::array<BackendKind, 6> kBackendKinds = {{{"cpu", find_cpu},
                                                       {"cuda", find_cuda},
                                                       {"ascend", find_ascend},
                                                       {"vulkan", find_adapter},
                                                       {"opencl", find_adapter},
                                                       {"reference", find_reference}}};

bool can_use_cuda(const StoreOptions& store) {
  // Even the question whether there is a card starts the driver, so the guarded test asks it.
  const Finding finding =
      cuda::driver_version() > 0 ? cuda_test(0, store).run() : Finding{"", std::string(kNoCudaCard), false};
  if (finding.detail == kNoCudaCard) {
    log_detail("no CUDA: this build has no such back end, or the machine has no NVIDIA card with a driver");
    return false;
  }
  if (!finding.ok) log_notice(fmt::format("not using CUDA, because the GPU failed its self-test: {}", finding.detail));
  return finding.ok;
}

bool can_use_ascend(const StoreOptions& store) {
  if (!ascend::may_be_present()) return false;
  const Finding finding = ascend_test(0, store).run();
  if (!finding.ok) log_notice(fmt::format("not using the NPU, because it failed its self-test: {}", finding.detail));
  return finding.ok;
}

std::optional<DeviceGroup> find_working_cards(const ModelOptions& options, const ThreadChoice& threads) {
  if (can_use_cuda(options.store)) return find_cuda(options, threads);
  return can_use_ascend(options.store) ? std::optional(find_ascend(options, threads)) : std::nullopt;
}

// `preferred` is the backend_type of an MNN folder. It counts as the user's choice, though it may have been made for
// another machine.
std::optional<DeviceGroup> find_best_gpu(const ModelOptions& options, const ThreadChoice& threads,
                                         const std::string& preferred) {
  const bool is_named = !options.device.empty();
  if (!is_named) {
    if (preferred == kMnnCpu) return std::nullopt;
    if (std::optional<DeviceGroup> cards = find_working_cards(options, threads)) return cards;
    if (needs_8_bit_cache(options.kv_type) || options.head == Head::kTwoStage) return std::nullopt;
  }
  const std::vector<std::string> names = read_names(options.device).gpus;
  const auto is_number = [](const std::string& name) { return parse_integer<int>(name).has_value(); };
  if (names.size() > 1 && std::ranges::all_of(names, is_number)) {
    if (std::optional<DeviceGroup> cards = find_working_cards(options, threads)) return cards;
  }
  const std::vector<khronos::Adapter> candidates = list_candidates(first_name(options));
  if (candidates.empty()) return std::nullopt;
  for (const khronos::Adapter& adapter : candidates) {
    const Device device = adapter_device(adapter, options.store);
    if (device.backend == preferred && device.self_test().ok) return adapters_with(adapter, options);
  }
  const std::optional<khronos::Adapter> best = choose_by_trial(candidates, trial_against_cpu(threads, options.store));
  if (best) return adapters_with(*best, options);
  if (is_named) log_notice("using the CPU, because that device lost its trial; --backend can insist on it");
  return std::nullopt;
}

std::vector<DeviceGroup> choose_automatically(const ModelOptions& options, const ThreadChoice& threads) {
  const std::string preferred = folder_backend(options);
  std::vector<DeviceGroup> groups;
  if (std::optional<DeviceGroup> gpus = find_best_gpu(options, threads, preferred)) groups.push_back(std::move(*gpus));
  groups.push_back(find_cpu(options, threads));
  if (const std::string& chosen = groups[0].devices[0].backend; !preferred.empty() && preferred != chosen) {
    log_notice(fmt::format(
        "the config's backend_type is {}, which is not available or not the fastest here, so the back end is {}",
        preferred, chosen));
  }
  return groups;
}

}  // namespace

std::vector<std::string_view> backend_names() {
  std::vector<std::string_view> names = {kAutomaticBackend};
  for (const BackendKind& kind : kBackendKinds) names.push_back(kind.name);
  names.insert(names.end() - 1, kWholeGraphBackend);
  return names;
}

std::vector<DeviceGroup> choose_devices(const ModelOptions& options, const ThreadChoice& threads) {
  if (options.backend == kAutomaticBackend) return choose_automatically(options, threads);
  const auto kind = std::ranges::find(kBackendKinds, options.backend, &BackendKind::name);
  if (kind != kBackendKinds.end()) return {kind->find(options, threads)};
  const std::vector<std::string_view> names = backend_names();
  fail(ErrorKind::kUnsupported, "this build has no back end called '{}'; choose {} or {}", options.backend,
       fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

Device cpu_device(const ThreadChoice& threads, KvType kv_type) {
  const auto open = [=] {
    return std::make_unique<cpu::CpuBackend>(cpu::choose_kernels(), threads.value, threads.placement, kv_type);
  };
  return {"cpu", {threads.value, threads.reason}, open, [] { return test_cpu(cpu::choose_kernels()); }};
}

Device reference_device() { return {"reference", {1, "all that the reference back end uses"}, make_reference_backend}; }

}  // namespace qwick
