#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hub/name.h"
#include "hub/remote_file.h"

// A receipt is written when the last file of a model has arrived, and lets later runs do without the network.
namespace qwick {

std::filesystem::path receipt_path(const std::filesystem::path& folder, const HubName& name);

std::string format_receipt(const std::string& commit, const std::vector<RemoteFile>& files);

// The folder or its GGUF file, if there is a receipt and every file on it is there at its size.
std::optional<std::filesystem::path> find_received_model(const std::filesystem::path& folder, const HubName& name);

}  // namespace qwick
