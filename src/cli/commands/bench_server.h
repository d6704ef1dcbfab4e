#pragma once

#include <span>

#include "cli/options/arguments.h"

namespace qwick::cli {

// `qwick bench --url`: time to the first token, and throughput, at each concurrency. Returns the exit code.
int bench_server(const BenchArguments& arguments);

inline double median_of(std::span<const double> sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

}  // namespace qwick::cli
