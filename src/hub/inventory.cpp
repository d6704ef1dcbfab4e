#include "hub/inventory.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/os/folders.h"
#include "base/os/paths.h"
#include "base/strings/percent_coding.h"
#include "base/strings/strings.h"
#include "hub/receipt.h"
#include "hub/store.h"
#include "hub/update.h"
#include "names/gguf_names.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

// Links are left out, so that nothing beyond the store is ever removed.
std::set<fs::path> folders_in(const fs::path& folder) {
  std::set<fs::path> found;
  if (!fs::is_directory(folder)) return found;
  for (const fs::path& entry : list_folder(folder)) {
    if (fs::is_directory(entry) && !is_link(entry)) found.insert(entry);
  }
  return found;
}

bool is_part_of_update(const fs::path& file, const fs::path& folder) {
  return *file.lexically_relative(folder).begin() == kUpdatesFolder;
}

// Returns the variant that a file of an unfinished download belongs to, as far as its name tells.
std::string variant_of(fs::path file, const fs::path& folder) {
  if (is_part_of_update(file, folder)) {
    const std::string variant = utf8_of(*file.lexically_relative(folder / kUpdatesFolder).begin());
    return variant == "default" ? "" : variant;
  }
  if (file.extension() == ".partial") file.replace_extension();
  if (file.extension() == ".gguf") return to_lower_case(gguf_type(utf8_of(file)));
  return file.parent_path() == folder ? "" : to_lower_case(utf8_of(file.parent_path().filename()));
}

// `blank` is a Download with everything set but the variant, the model and the files.
std::vector<Download> downloads_in(const Download& blank) {
  std::set<fs::path> unclaimed;
  for (const fs::path& entry : list_files_below(blank.folder)) {
    if (entry.parent_path().filename() != kReceiptsFolder) unclaimed.insert(entry);
  }
  std::map<std::string, Download> by_variant;
  const auto download_of = [&](const std::string& variant) -> Download& {
    Download& download = by_variant.try_emplace(variant, blank).first->second;
    download.name.variant = variant;
    return download;
  };
  for (const auto& [variant, receipt] : read_receipts(blank.folder)) {
    if (receipt.is_whole) download_of(variant).model = receipt.model;
    download_of(variant).files = receipt.files;
    for (const fs::path& file : receipt.files) unclaimed.erase(file);
  }
  // Unclaimed files are listed under the bare name, unless a finished model has that name: removing them must not
  // remove that model too.
  const bool is_name_taken = by_variant.contains("");
  for (const fs::path& file : unclaimed)
    download_of(is_name_taken || is_part_of_update(file, blank.folder) ? variant_of(file, blank.folder) : "")
        .files.push_back(file);

  std::vector<Download> downloads;
  downloads.reserve(by_variant.size());
  for (auto& [variant, download] : by_variant) downloads.push_back(std::move(download));
  return downloads;
}

void remove_empty_folders(fs::path from, const fs::path& last) {
  for (std::error_code not_empty; remove_file(from, not_empty) && from != last;) from = from.parent_path();
}

}  // namespace

std::vector<Download> list_downloads(const StoreOptions& options) {
  std::vector<Download> downloads;
  for (const Site& site : kSites) {
    if (options.hub.value_or(site.hub) != site.hub) continue;
    for (const fs::path& owner : folders_in(downloaded_models_folder(options) / to_path(site.id))) {
      for (const fs::path& repository : folders_in(owner)) {
        for (const fs::path& folder : folders_in(repository)) {
          const std::string revision = utf8_of(folder.filename());
          if (!options.revision.empty() && revision != revision_folder(site, options.revision)) continue;
          finish_updates(folder);
          const Download blank = {.site = &site,
                                  .name = {utf8_of(owner.filename() / repository.filename()), ""},
                                  .revision = revision.starts_with('@') ? percent_decode(revision.substr(1)) : "",
                                  .folder = folder};
          std::ranges::move(downloads_in(blank), std::back_inserter(downloads));
        }
      }
    }
  }
  return downloads;
}

void remove_download(const Download& download) {
  const fs::path receipt = receipt_path(download.folder, download.name);
  const fs::path owner = download.folder.parent_path().parent_path();
  {
    const PartialFile lock(receipt, PartialFile::IfAbandoned::kRemove);
    remove_tree(update_folder(download.folder, download.name));
    remove_empty_folders(download.folder / kUpdatesFolder, download.folder / kUpdatesFolder);
    remove_file(receipt);
    std::set<fs::path> needed;
    for (const Download& other : downloads_in({.name = {download.name.repository, ""}, .folder = download.folder})) {
      if (other.model) needed.insert(other.files.begin(), other.files.end());
    }
    for (const fs::path& file : download.files) {
      if (!needed.contains(file) && remove_file(file)) remove_empty_folders(file.parent_path(), download.folder);
    }
  }
  remove_empty_folders(receipt.parent_path(), owner);
}

}  // namespace qwick
