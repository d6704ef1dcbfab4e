#include "api/devices/backend_choice.h"

#include "api/devices/device_trial.h"
#include "api/devices/devices.h"
#include "api/devices/self_test.h"
#include "api/load/locate.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/open.h"
#include "backends/khronos/open.h"
#include "base/error.h"
#include "base/log.h"
#include "ops/reference_backend.h"

namespace qwick {
namespace {

bool can_use_cuda() {
  if (!cuda::is_installed()) {
    log_detail("no CUDA: this build has no such back end, or the machine has no NVIDIA card with a driver");
    return false;
  }
  const Finding finding = test_cuda();
  if (!finding.ok) log_notice(fmt::format("not using CUDA, because the GPU failed its self-test: {}", finding.detail));
  return finding.ok;
}

BackendChoice best_backend(const ModelOptions& options, const ThreadChoice& threads) {
  const bool is_named = !options.device.empty();
  const std::string preferred = folder_backend(options);
  if (!is_named && preferred == "cpu") return {"cpu"};
  if (!is_named && can_use_cuda()) return {"cuda"};
  if (!is_named && (options.kv_type != KvType::kF16 || options.head == Head::kTwoStage)) return {"cpu"};
  const std::vector<khronos::Adapter> candidates = list_candidates(options.device);
  if (candidates.empty()) return {"cpu"};

  // Whoever set an MNN folder up has chosen already, though maybe for another machine.
  const khronos::KernelCache kernels = kernel_cache(options.store);
  for (const khronos::Adapter& device : candidates) {
    if (device.facts.api == preferred && test_device(device, kernels).ok) return {preferred, device, kernels};
  }
  const std::optional<khronos::Adapter> best = choose_by_trial(candidates, trial_against_cpu(threads, options.store));
  if (best) return {best->facts.api, best, kernels};
  if (is_named) log_notice("using the CPU, because that device lost its trial; --backend can insist on it");
  return {"cpu"};
}

}  // namespace

BackendChoice choose_backend(const ModelOptions& options, const ThreadChoice& threads) {
  const std::string& name = options.backend;
  if (name == "auto") {
    BackendChoice best = best_backend(options, threads);
    if (const std::string preferred = folder_backend(options); !preferred.empty() && preferred != best.name) {
      log_notice(fmt::format(
          "the config's backend_type is {}, which is not available or not the fastest here, so the back end is {}",
          preferred, best.name));
    }
    return best;
  }
  if (is_device_api(name)) return {name, pick_device(list_devices(name), options.device), kernel_cache(options.store)};
  if (name == "cuda" && !options.device.empty()) {
    fail(ErrorKind::kInvalidArgument, "a device is named for Vulkan or OpenCL; CUDA_VISIBLE_DEVICES picks CUDA's card");
  }
  return {name};
}

std::unique_ptr<Backend> make_backend(const BackendChoice& choice, const ThreadChoice& threads, ModelInfo& info,
                                      KvType kv_type) {
  const std::string& name = choice.name;
  info.backend = info.kernels = name;
  info.threads = 1;
  if (name == "reference") {
    info.threads_reason = "all that the reference back end uses";
    return make_reference_backend();
  }
  if (name == "cuda" || choice.adapter) {
    std::unique_ptr<Backend> backend =
        choice.adapter ? open_backend(*choice.adapter, choice.kernels) : cuda::open_backend();
    info.kernels = backend->accelerator()->name;
    info.threads_reason = "all that a GPU needs";
    return backend;
  }
  if (name != "cpu") {
    fail(ErrorKind::kUnsupported,
         "this build has no back end called '{}'; choose auto, cpu, cuda, vulkan, opencl or reference", name);
  }
  const cpu::Kernels& kernels = cpu::choose_kernels();
  info.kernels = kernels.name;
  info.threads = threads.value;
  info.threads_reason = threads.reason;
  return std::make_unique<cpu::CpuBackend>(kernels, threads.value, threads.placement, kv_type);
}

Finding test_backend(const BackendChoice& choice) {
  if (choice.adapter) return test_device(*choice.adapter, choice.kernels);
  return choice.name == "cuda" ? test_cuda() : test_cpu(cpu::choose_kernels());
}

}  // namespace qwick
