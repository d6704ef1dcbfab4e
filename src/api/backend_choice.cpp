#include "api/backend_choice.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/open.h"
#include "base/error.h"
#include "base/log.h"
#include "ops/conformance.h"
#include "ops/reference_backend.h"

namespace qwick {
namespace {

template <class Make>
Finding self_test(std::string_view subject, const std::vector<ConformanceCase>& cases, const Make& make) {
  Finding finding = {fmt::format("Self-test of {}", subject)};
  try {
    for (const ConformanceCase& test : cases) {
      const double error = test.error_of(*make());
      if (error <= test.tolerance) continue;
      fail(ErrorKind::kUnsupported, "{} is off by {:.2g}, and the limit is {:.2g}", test.name, error, test.tolerance);
    }
    finding.detail = fmt::format("{} checks agree with the reference back end", cases.size());
  } catch (const Error& error) {
    finding.detail = error.what();
    finding.ok = false;
  }
  return finding;
}

std::string best_backend() {
  if (!cuda::is_installed()) {
    log_detail("no GPU: this build has no CUDA back end, or the machine has no NVIDIA card with a driver");
    return "cpu";
  }
  const Finding finding = test_cuda();
  if (!finding.ok) log_notice(fmt::format("using the CPU, because the GPU failed its self-test: {}", finding.detail));
  return finding.ok ? "cuda" : "cpu";
}

}  // namespace

std::string choose_backend(const std::string& name) { return name == "auto" ? best_backend() : name; }

std::unique_ptr<Backend> make_backend(const std::string& name, const ThreadChoice& threads, ModelInfo& info,
                                      KvType kv_type) {
  info.backend = info.kernels = name;
  info.threads = 1;
  if (name == "reference") {
    info.threads_reason = "all that the reference back end uses";
    return make_reference_backend();
  }
  if (name == "cuda") {
    std::unique_ptr<Backend> backend = cuda::open_backend();
    info.kernels = backend->accelerator()->name;
    info.threads_reason = "all that a GPU needs";
    return backend;
  }
  if (name != "cpu") {
    fail(ErrorKind::kUnsupported, "this build has no back end called '{}'; choose auto, cpu, cuda or reference", name);
  }
  const cpu::Kernels& kernels = cpu::choose_kernels();
  info.kernels = kernels.name;
  info.threads = threads.value;
  info.threads_reason = threads.reason;
  return std::make_unique<cpu::CpuBackend>(kernels, threads.value, threads.placement, kv_type);
}

Finding test_cpu(const cpu::Kernels& kernels) {
  constexpr int kThreads = 2;
  return self_test(fmt::format("cpu/{}", kernels.name), conformance_cases(),
                   [&] { return std::make_unique<cpu::CpuBackend>(kernels, kThreads); });
}

Finding test_cuda() { return self_test("cuda", accelerator_cases(), cuda::open_backend); }

}  // namespace qwick
