#include "api/devices/self_test.h"

#include "api/devices/adapters.h"
#include "backends/ascend/open.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/open.h"
#include "backends/khronos/open.h"
#include "base/error.h"
#include "ops/conformance/conformance.h"

namespace qwick {
namespace {

template <class Make>
Finding self_test(
    std::string_view subject, const std::vector<ConformanceCase>& cases, const Make& make,
    const GuardedTest::Progress& progress = [] {}) {
  Finding finding = {fmt::format("Self-test of {}", subject)};
  try {
    for (const ConformanceCase& test : cases) {
      const double error = test.error_of(*make());
      progress();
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

// The cases are too small for a large GPU to give a prompt's products the blocks of eight warps that a real model gets.
// So some are first run with those forced.
Finding test_cuda(int card, const GuardedTest::Progress& progress) {
  if (!cuda::is_installed()) return {"Self-test of cuda", std::string(kNoCudaCard), false};
  const auto open_with_eight_warps = [=] {
    cuda::Tuning tuning = cuda::tuning_of_environment();
    tuning.wide_warps = 8;
    return cuda::open_backend(card, tuning);
  };
  std::vector<ConformanceCase> cases = accelerator_cases();
  std::erase_if(cases, [](const ConformanceCase& test) { return !test.name.starts_with("mlp_"); });
  for (ConformanceCase& test : cases) test.name += " with eight warps";
  const Finding finding = self_test("cuda", cases, open_with_eight_warps, progress);
  return finding.ok ? self_test(
                          "cuda", accelerator_cases(), [=] { return cuda::open_backend(card); }, progress)
                    : finding;
}

Finding test_ascend(int card, const GuardedTest::Progress& progress) {
  const auto open = [=] { return ascend::open_backend(card); };
  try {
    return self_test("ascend", accelerator_cases(open()->capabilities()), open, progress);
  } catch (const Error& error) {
    return {"Self-test of ascend", error.what(), false};
  }
}

}  // namespace

Finding test_cpu(const cpu::Kernels& kernels) {
  constexpr int kThreads = 2;
  return self_test(fmt::format("cpu/{}", kernels.name), conformance_cases(),
                   [&] { return std::make_unique<cpu::CpuBackend>(kernels, kThreads); });
}

GuardedTest ascend_test(int card, const StoreOptions& store) {
  return {"Self-test of ascend", std::bind_front(test_ascend, card), devices_folder(store),
          fmt::format("{} {}", card, version())};
}

GuardedTest cuda_test(int card, const StoreOptions& store) {
  return {"Self-test of cuda", std::bind_front(test_cuda, card), devices_folder(store),
          fmt::format("{} {} {}", card, version(), cuda::driver_version())};
}

Finding test_device(const khronos::Adapter& adapter, const khronos::KernelCache& cache) {
  std::unique_ptr<Backend> first;  // Later back ends are its siblings, so that they share its pipelines.
  return self_test(describe(adapter.facts), accelerator_cases(), [&] {
    if (!first) first = open_backend(adapter, cache);
    return first->make_sibling();
  });
}

}  // namespace qwick
