#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hub/name.h"
#include "hub/remote_file.h"

// A receipt is written when the last file of a model has arrived, and lets later runs do without the network.
namespace qwick {

inline constexpr const char* kReceiptsFolder = ".receipts";

struct Receipt {
  std::filesystem::path model;  // the folder or the GGUF file to run
  std::vector<std::filesystem::path> files;
  bool is_whole = true;  // each file is there, at its size

  // These fields hold the values exactly as the receipt records them.
  std::string commit, model_name;
  std::vector<RemoteFile> entries;  // with no URLs
};

std::filesystem::path receipt_path(const std::filesystem::path& folder, const HubName& name);

// `model` is within the folder, and empty for the folder itself.
std::string format_receipt(const std::string& commit, const std::string& model, const std::vector<RemoteFile>& files);

// Returns nothing if the receipt is missing or damaged.
std::optional<Receipt> read_receipt(const std::filesystem::path& folder, const HubName& name);

// Returns all of the folder's readable receipts, keyed by their variants in lower case.
std::map<std::string, Receipt> read_receipts(const std::filesystem::path& folder);

std::optional<std::filesystem::path> find_received_model(const std::filesystem::path& folder, const HubName& name);

}  // namespace qwick
