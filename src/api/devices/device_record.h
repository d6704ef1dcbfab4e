#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/checksum.h"
#include "base/error.h"
#include "base/os/folders.h"
#include "base/os/paths.h"
#include "base/sealed_file.h"

namespace qwick {

// What was once measured on a device. Each subject has a file of its own, which counts only under the conditions in
// which it was written. Without a folder, nothing is remembered.
class DeviceRecord {
 public:
  DeviceRecord(const std::filesystem::path& folder, std::string_view kind, std::string_view subject,
               std::string conditions)
      : path_(folder.empty() ? folder : folder / to_path(fmt::format("{}-{:016x}", kind, checksum(subject)))),
        conditions_(std::move(conditions)) {}

  std::optional<std::string> read() const { return read_sealed(path_, conditions_); }
  void write(std::string_view result) const {
    if (!path_.empty()) write_sealed(path_, conditions_, result);
  }
  void forget() const {
    std::error_code ignored;
    remove_file(path_, ignored);
  }

 private:
  std::filesystem::path path_;
  std::string conditions_;
};

}  // namespace qwick
