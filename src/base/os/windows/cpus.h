#pragma once

#include <span>
#include <vector>

#include "base/os/affinity.h"
#include "base/os/windows/win32.h"

// The pure parts of what is said of CPUs. Tests give them machines that they do not have.
namespace qwick {

CpuList cpus_in(const GROUP_AFFINITY& affinity);
// Takes the group of the first CPU, and those of the others that are in it.
GROUP_AFFINITY affinity_for(const CpuList& cpus);

// Windows ranks the kinds of cores by their efficiency class, of which the fastest has the highest.
std::vector<double> speeds_of_classes(std::span<const int> classes, bool is_intel);

}  // namespace qwick
