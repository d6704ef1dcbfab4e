#pragma once

#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "base/os/program.h"

namespace qwick::test {

// The whole of a probe's main(). A failure becomes one line and a status of 1.
inline int run_probe(int argc, char** argv, void (*run)(const std::vector<std::string>& arguments)) {
  try {
    prepare_process();
    run({argv, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace qwick::test
