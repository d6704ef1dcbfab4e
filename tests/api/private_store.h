#pragma once

#include <cstdlib>
#include <string_view>

#include "qwick/model.h"
#include "support/files.h"

namespace qwick::test {

inline Model load_tiny(std::string_view checkpoint, ModelOptions options = {}) {
  static const TemporaryFolder store;
  setenv("QWICK_HOME", store.path().c_str(), 1);
  options.model = data_path("checkpoints") / checkpoint;
  options.threads = 2;
  return Model(options);
}

}  // namespace qwick::test
