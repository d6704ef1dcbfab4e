#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hub/name.h"
#include "hub/sites.h"

namespace qwick {

// A model in the store. Files that no receipt names are those of an unfinished one.
struct Download {
  const Site* site;
  HubName name;
  std::string revision;  // empty for the default branch
  std::filesystem::path folder;
  std::optional<std::filesystem::path> model;  // if it is whole
  std::vector<std::filesystem::path> files;
};

// Lists the downloads, limited to the options' hub and revision where these are set.
std::vector<Download> list_downloads(const StoreOptions& options);

// Keeps the files that another name in the folder needs. Waits for a download of the same name to end.
void remove_download(const Download& download);

}  // namespace qwick
