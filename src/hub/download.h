#pragma once

#include <filesystem>

#include "hub/hub_client.h"
#include "hub/remote_file.h"
#include "qwick/types.h"

namespace qwick {

// Whether `path` is a file with the size and checksum of `remote`.
bool is_copy_of(const RemoteFile& remote, const std::filesystem::path& path, const ProgressHandler& on_progress);

// Resumes what an earlier run left. The file takes its name only once its checksum is right.
void download(HubClient& hub, const RemoteFile& remote, const std::filesystem::path& destination,
              const ProgressHandler& on_progress);

}  // namespace qwick
