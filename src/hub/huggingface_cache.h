#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hub/name.h"
#include "hub/remote_file.h"

namespace qwick {

// Returns the token that `hf auth login` has saved, or an empty string.
std::string saved_huggingface_token();

// What the huggingface_hub library has downloaded of one repository. We only read it.
class HuggingFaceCache {
 public:
  HuggingFaceCache(HubName name, std::string_view revision);

  struct Model {
    std::filesystem::path path;
    // A snapshot holds only what somebody asked for, so the hub may have a chat template or a better GGUF.
    bool is_whole;
  };
  std::optional<Model> find_model() const;

  // Lists where a copy of the file may be. The caller must still check its contents.
  std::vector<std::filesystem::path> candidates(const RemoteFile& file) const;

 private:
  HubName name_;
  std::filesystem::path folder_;    // empty if there is no cache
  std::filesystem::path snapshot_;  // empty if it lacks the revision
};

}  // namespace qwick
