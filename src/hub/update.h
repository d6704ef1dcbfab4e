#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hub/name.h"
#include "hub/receipt.h"

// Replaces a stored model so that, wherever the process is killed, the old one or the new one runs. The new files are
// gathered in a folder of their own, while the old ones stay as they are. Writing the new receipt there commits the
// update. All that is left is to rename files, which whoever looks at the model next will finish.
namespace qwick {

inline constexpr const char* kUpdatesFolder = ".updates";

// Where the update of that model is gathered.
std::filesystem::path update_folder(const std::filesystem::path& folder, const HubName& name);

// The caller must hold the lock on the model's receipt. `entries` are all of the new version's files.
void commit_update(const std::filesystem::path& folder, const HubName& name, const std::string& commit,
                   const std::string& model, const std::vector<RemoteFile>& entries);
// The caller must hold the lock on the model's receipt. This does nothing unless an update has been committed.
void finish_update(const std::filesystem::path& folder, const HubName& name);

// Finishes the folder's committed updates. It is for a process that holds no lock on a receipt.
void finish_updates(const std::filesystem::path& folder);

}  // namespace qwick
