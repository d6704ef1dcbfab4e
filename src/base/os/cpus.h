#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/os/affinity.h"

// What the system knows of its CPUs, beyond the tree that hwloc gives. Linux says it under `root`, where tests put a
// made-up tree.
namespace qwick {

// Returns those that this process may use, in order, or none if the system does not say.
CpuList allowed_cpus(const std::filesystem::path& root);
// Where this process last ran.
std::optional<int> current_cpu(const std::filesystem::path& root);
// Windows divides a large machine into groups of up to 64 CPUs, and a thread can be confined only to CPUs of one.
int processor_group_of(int cpu);

// Estimates each CPU's speed for vector code, which only compares CPUs of one machine. hwloc's CPU kinds are only an
// order, and whether a slow core helps depends on how slow it is.
std::vector<double> estimate_speeds(const CpuList& cpus, const std::filesystem::path& root);

// Names the processor, for the machines on which hwloc cannot. It may be empty.
std::string name_processor(const std::filesystem::path& root);

}  // namespace qwick
