#include "hub/update.h"

#include <algorithm>

#include "base/os/file.h"
#include "base/os/folders.h"
#include "base/os/paths.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

void write_receipt(const fs::path& path, const std::string& text) {
  PartialFile receipt(path, PartialFile::IfAbandoned::kRemove);
  receipt.file().write(0, std::as_bytes(std::span(text)));
  receipt.commit();
}

// Several quantisations share a vision tower, and two names may mean one GGUF. Returns whether any entry has changed.
bool take_over_shared_files(Receipt& other, const std::vector<RemoteFile>& entries) {
  bool has_changed = false;
  for (RemoteFile& entry : other.entries) {
    const auto newer = std::ranges::find(entries, entry.path, &RemoteFile::path);
    if (newer == entries.end() || newer->checksum.hex == entry.checksum.hex) continue;
    entry = *newer;
    has_changed = true;
  }
  return has_changed;
}

void remove_files_of_old_version(const fs::path& folder, const HubName& name, const Receipt& update) {
  const std::optional<Receipt> old = read_receipt(folder, name);
  if (!old) return;
  std::vector<fs::path> unclaimed = old->files;
  for (const RemoteFile& entry : update.entries) std::erase(unclaimed, folder / to_path(entry.path));
  for (const auto& [variant, other] : read_receipts(folder)) {
    if (receipt_path(folder, {"", variant}) == receipt_path(folder, name)) continue;
    for (const fs::path& file : other.files) std::erase(unclaimed, file);
  }
  for (const fs::path& file : unclaimed) remove_file(file);
}

}  // namespace

fs::path update_folder(const fs::path& folder, const HubName& name) {
  return folder / kUpdatesFolder / receipt_path(folder, name).stem();
}

void commit_update(const fs::path& folder, const HubName& name, const std::string& commit, const std::string& model,
                   const std::vector<RemoteFile>& entries) {
  const fs::path gathered = update_folder(folder, name), own = receipt_path(gathered, name);
  remove_tree(own.parent_path());  // An earlier try may have been for another version.
  for (auto& [variant, other] : read_receipts(folder)) {
    const fs::path path = receipt_path(gathered, {"", variant});
    if (path == own || !take_over_shared_files(other, entries)) continue;
    write_receipt(path, format_receipt(other.commit, other.model_name, other.entries));
  }
  write_receipt(own, format_receipt(commit, model, entries));
  finish_update(folder, name);
}

// Each step can be repeated, and the model's own receipt moves last.
void finish_update(const fs::path& folder, const HubName& name) {
  const fs::path gathered = update_folder(folder, name), own = receipt_path(gathered, name);
  const std::optional<Receipt> update = fs::exists(own) ? read_receipt(gathered, name) : std::nullopt;
  if (!update) return;
  for (const RemoteFile& entry : update->entries) {
    const fs::path file = to_path(entry.path);
    if (!fs::exists(gathered / file)) continue;
    fs::create_directories((folder / file).parent_path());
    rename_over(gathered / file, folder / file);
  }
  remove_files_of_old_version(folder, name, *update);
  for (const auto& [variant, unused] : read_receipts(gathered)) {
    const fs::path path = receipt_path(gathered, {"", variant});
    if (path != own) rename_over(path, receipt_path(folder, {"", variant}));
  }
  rename_over(own, receipt_path(folder, name));
  remove_tree(gathered);
  std::error_code not_empty;
  remove_file(gathered.parent_path(), not_empty);
}

void finish_updates(const fs::path& folder) {
  std::vector<HubName> names;
  std::error_code none;
  for (const fs::path& entry : list_folder(folder / kUpdatesFolder, none)) {
    names.push_back({"", utf8_of(entry.filename())});
  }
  for (const HubName& name : names) {
    if (!fs::exists(receipt_path(update_folder(folder, name), name))) continue;
    const PartialFile lock(receipt_path(folder, name), PartialFile::IfAbandoned::kRemove);
    finish_update(folder, name);
  }
}

}  // namespace qwick
