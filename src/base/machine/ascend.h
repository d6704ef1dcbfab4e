#pragma once

#include <filesystem>

namespace qwick {

// Counts Huawei's NPUs, which their driver shows as /dev/davinciN. Tests pass a made-up tree as `root`.
int count_ascend_devices(const std::filesystem::path& root = "/");

}  // namespace qwick
