#pragma once

#include <memory>
#include <string>

#include "backends/cpu/isa.h"
#include "base/machine.h"
#include "ops/backend.h"
#include "qwick/diagnostics.h"

namespace qwick {

// What "auto" stands for on this machine, or else the name itself. It says why if it passes over a card.
std::string choose_backend(const std::string& name);

// Also describes it in `info`.
std::unique_ptr<Backend> make_backend(const std::string& name, const ThreadChoice& threads, ModelInfo& info,
                                      KvType kv_type = KvType::kF16);

// Every operation against the reference back end.
Finding test_cpu(const cpu::Kernels& kernels);
Finding test_cuda();

}  // namespace qwick
