#pragma once

#include "api/devices/guarded_test.h"
#include "backends/cpu/isa.h"
#include "backends/khronos/device.h"
#include "qwick/diagnostics.h"
#include "qwick/types.h"

// These check every operation of a back end against the reference back end.
namespace qwick {

Finding test_cpu(const cpu::Kernels& kernels);
Finding test_device(const khronos::Adapter& adapter, const khronos::KernelCache& cache);

GuardedTest ascend_test(int card, const StoreOptions& store);
GuardedTest cuda_test(int card, const StoreOptions& store);
// This is the detail of CUDA's failed test on a machine that has the driver and no card.
inline constexpr std::string_view kNoCudaCard = "the machine has no NVIDIA card";

}  // namespace qwick
