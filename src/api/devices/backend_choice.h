#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backends/khronos/device.h"
#include "base/machine/machine.h"
#include "ops/backend.h"
#include "qwick/diagnostics.h"

namespace qwick {

struct BackendChoice {
  std::string name;
  // For Vulkan and OpenCL.
  std::optional<khronos::Adapter> adapter;
  khronos::KernelCache kernels;
};

// What "auto" stands for on this machine, or else the one that is named. It says why if it passes over a GPU.
BackendChoice choose_backend(const ModelOptions& options, const ThreadChoice& threads);

// Also describes it in `info`.
std::unique_ptr<Backend> make_backend(const BackendChoice& choice, const ThreadChoice& threads, ModelInfo& info,
                                      KvType kv_type = KvType::kF16);

Finding test_backend(const BackendChoice& choice);

inline bool is_on_gpu(const ModelInfo& info) { return info.backend != "cpu" && info.backend != "reference"; }

}  // namespace qwick
