#pragma once

#include <cstdlib>
#include <string_view>

#include "base/os/process.h"
#include "qwick/model.h"
#include "support/files.h"

namespace qwick::test {

// The GPU check runs some of these tests on its GPU.
inline std::string tested_backend() {
  const char* name = std::getenv("QWICK_TEST_BACKEND");
  return name != nullptr ? name : "cpu";
}

inline ModelOptions tiny_options(std::string_view checkpoint, ModelOptions options = {}) {
  static const TemporaryFolder store;
  set_environment("QWICK_HOME", utf8_of(store.path()).c_str());
  options.model = utf8_of(data_path("checkpoints") / checkpoint);
  if (options.threads == 0) options.threads = 2;
  if (options.backend == "auto") options.backend = tested_backend();
  if (options.device.empty() && (options.backend == "vulkan" || options.backend == "opencl")) {
    options.device = "0";  // even if it is software
  }
  return options;
}

inline Model load_tiny(std::string_view checkpoint, const ModelOptions& options = {}) {
  return Model(tiny_options(checkpoint, options));
}

}  // namespace qwick::test
