#include "qwick/diagnostics.h"

#include "api/devices/adapters.h"
#include "api/devices/device_trial.h"
#include "api/devices/registry.h"
#include "api/devices/self_test.h"
#include "api/load/whole_graph.h"
#include "backends/ascend/open.h"
#include "backends/cuda/open.h"
#include "base/error.h"
#include "base/machine/machine.h"
#include "base/os/drivers.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "hub/store.h"

namespace qwick {
namespace {

// Turns an Error from `describe` into a failed finding, so that the other checks still run.
template <class Describe>
Finding finding_of(std::string subject, const Describe& describe) {
  try {
    return {subject, describe()};
  } catch (const Error& error) {
    return {std::move(subject), error.what(), false};
  }
}

std::string describe_kernels() {
  std::string supported;
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    supported += fmt::format("{}{}", supported.empty() ? "" : ", ", kernels->name);
  }
  return fmt::format("{} ({} of: {})", cpu::choose_kernels().name,
                     environment("QWICK_ISA") ? "chosen by QWICK_ISA out" : "the best", supported);
}

std::string describe_store() {
  const PartialFile probe(store_root() / "write-test", PartialFile::IfAbandoned::kRemove);
  return utf8_of(store_root());
}

// Something that the machine may lack is no fault, so its error is only told.
std::string describe_or_none(const std::function<std::string()>& describe) {
  try {
    return describe();
  } catch (const Error& error) {
    return fmt::format("none ({})", error.what());
  }
}

std::string describe_cuda_gpu() {
  const std::unique_ptr<Backend> gpu = cuda::open_backend();
  return fmt::format("{}, with {} free", gpu->capabilities().kernels, format_bytes(*gpu->free_bytes()));
}

std::string describe_api(std::string_view api) {
  if (!has_gpu_node()) return "none (this process sees no GPU under /dev)";
  return describe_or_none([&] { return describe_devices(list_devices(api)); });
}

std::vector<Finding> try_devices() {
  std::vector<Finding> findings;
  for (const khronos::Adapter& device : list_candidates("")) {
    findings.push_back(finding_of("Trial of " + describe(device.facts),
                                  [&] { return repeat_trial(device, trial_against_cpu(choose_threads(0), {})); }));
    findings.push_back(test_device(device, kernel_cache({})));
  }
  return findings;
}

std::vector<Finding> try_npus() {
  std::vector<Finding> findings;
  try {
    for (int card = 0; card < std::max(ascend::count_cards(), 1); ++card) {
      findings.push_back({fmt::format("NPU {}", card), ascend::describe_card(card)});
    }
    findings.push_back(ascend_test(0, {}).run_again());
  } catch (const Error& error) {
    findings.push_back(
        {"NPU",
         fmt::format("none that qwick can use ({}). docs/ascend.md also shows how to use vllm-ascend, with --url",
                     error.what())});
  }
  return findings;
}

}  // namespace

std::string_view version() { return QWICK_VERSION; }

std::vector<Finding> diagnose() {
  // These come first, so that the choice of a back end has their new verdicts.
  const std::vector<Finding> cards =
      cuda::is_installed() ? std::vector{cuda_test(0, {}).run_again()} : std::vector<Finding>();
  const std::vector<Finding> npus = ascend::may_be_present() ? try_npus() : std::vector<Finding>();
  const std::vector<Finding> trials = try_devices();
  std::vector<Finding> findings = {
      finding_of("Processor", describe_processor),
      finding_of("Threads",
                 [] {
                   const ThreadChoice threads = choose_threads(0);
                   return fmt::format("{} ({})", threads.value, threads.reason);
                 }),
      finding_of("Memory",
                 [] {
                   const Allowance<std::uint64_t> memory = available_memory();
                   return fmt::format("{} ({})", format_bytes(memory.value), memory.reason);
                 }),
      {"GPU", describe_or_none(describe_cuda_gpu)},
      {"Vulkan", describe_api("vulkan")},
      {"OpenCL", describe_api("opencl")},
      {"ONNX Runtime", describe_or_none(describe_onnx_runtime)},
      finding_of("Back end", [] { return choose_devices({}, choose_threads(0))[0].devices[0].backend; }),
      finding_of("Kernels", describe_kernels),
      finding_of("Store", describe_store),
  };
  findings.insert(findings.end(), npus.begin(), npus.end());
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) findings.push_back(test_cpu(*kernels));
  findings.insert(findings.end(), cards.begin(), cards.end());
  findings.insert(findings.end(), trials.begin(), trials.end());
  return findings;
}

}  // namespace qwick
