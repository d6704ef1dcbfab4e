#include "hub/hub.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "hub/download.h"
#include "hub/huggingface.h"
#include "hub/huggingface_cache.h"
#include "hub/receipt.h"
#include "hub/selection.h"
#include "hub/store.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRevision = "main";

// Brings a folder of the store to one commit of a repository.
class Fetch {
 public:
  Fetch(const HubName& name, const fs::path& folder, const HuggingFaceCache& cache, const ProgressHandler& on_progress)
      : name_(name),
        folder_(folder),
        cache_(cache),
        on_progress_(on_progress),
        listing_(hub_.list(name.repository, kRevision)) {}

  void run(const DescriptionCheck& check) {
    FileNames available;
    for (const RemoteFile& file : listing_.files) available.push_back(file.path);
    const std::string gguf = wants_gguf(name_, available) ? choose_gguf(name_, available) : "";

    // The receipt's lock keeps other processes from fetching the same model, and one of them may just have done so.
    PartialFile receipt(receipt_path(folder_, name_), PartialFile::IfAbandoned::kRemove);
    if (find_received_model(folder_, name_)) return;
    fs::remove(receipt_path(folder_, name_));
    log_notice(fmt::format("fetching {} into {}", gguf.empty() ? name_.repository : gguf, folder_.string()));
    if (gguf.empty()) {
      obtain_checkpoint(available, check);
    } else {
      obtain({gguf});
    }
    const std::string text = format_receipt(listing_.commit, obtained_);
    receipt.file().write(0, std::as_bytes(std::span(text)));
    receipt.commit();
  }

 private:
  void obtain_checkpoint(const FileNames& available, const DescriptionCheck& check) {
    if (std::ranges::count(available, "tokenizer.json") == 0) {
      fail(ErrorKind::kUnsupported, "{} has no tokenizer.json, which qwick needs", name_.repository);
    }
    FileNames descriptions;
    for (const std::string_view file : kDescriptionFiles) {
      if (std::ranges::count(available, file) > 0) {
        descriptions.emplace_back(file);
      } else {
        fs::remove(folder_ / file);  // an unfinished fetch of an older commit may have left it
      }
    }
    obtain(descriptions);
    if (check) check(folder_);
    obtain(shard_names(folder_));
  }

  void obtain(const FileNames& names) {
    std::vector<RemoteFile> missing;
    for (const std::string& name : names) {
      require_safe_name(name);
      const auto file = std::ranges::find(listing_.files, name, &RemoteFile::path);
      if (file == listing_.files.end()) {
        fail(ErrorKind::kBadModel, "the index of {} names {}, which is not on the hub", name_.repository, name);
      }
      obtained_.push_back(*file);
      if (is_copy_of(*file, folder_ / name, on_progress_)) continue;
      fs::remove(folder_ / name);
      if (!link_from_cache(*file)) missing.push_back(*file);
    }
    require_space(missing);
    for (const RemoteFile& file : missing) download(hub_.http(), file, folder_ / file.path, on_progress_);
  }

  // A hard link outlives a cleaning of the cache, but cannot cross file systems.
  bool link_from_cache(const RemoteFile& file) const {
    const fs::path link = folder_ / file.path;
    for (const fs::path& candidate : cache_.candidates(file)) {
      if (!is_copy_of(file, candidate, on_progress_)) continue;
      std::error_code error;
      fs::create_directories(link.parent_path(), error);
      fs::create_hard_link(fs::canonical(candidate), link, error);
      if (error) fs::create_symlink(candidate, link, error);
      return !error;
    }
    return false;
  }

  // For all the files at once, so that the last shard is not where the user finds out.
  void require_space(const std::vector<RemoteFile>& files) const {
    std::error_code error;
    std::uint64_t needed = 0;
    for (const RemoteFile& file : files) {
      const std::uint64_t held = fs::file_size(folder_ / (file.path + ".partial"), error);
      needed += file.size - (error ? 0 : std::min(held, file.size));
    }
    const fs::space_info space = fs::space(folder_, error);
    // Some network file systems report no capacity at all.
    if (error || space.capacity == 0 || space.available >= needed) return;
    fail(ErrorKind::kIo, "the disk is too full for {}: it needs {} and {} is free in {}; make room, or set QWICK_HOME",
         name_.repository, format_bytes(needed), format_bytes(space.available), store_root().string());
  }

  const HubName& name_;
  const fs::path& folder_;
  const HuggingFaceCache& cache_;
  const ProgressHandler& on_progress_;
  HuggingFace hub_;
  Listing listing_;
  std::vector<RemoteFile> obtained_;
};

fs::path folder_of(const HubName& name) {
  return downloaded_models_folder() / "huggingface" / name.repository / kRevision;
}

fs::path find_or_fetch(const HubName& name, const ProgressHandler& on_progress, const DescriptionCheck& check) {
  const fs::path folder = folder_of(name);
  if (std::optional<fs::path> model = find_received_model(folder, name)) return *model;
  const HuggingFaceCache cache(name, kRevision);
  const std::optional<HuggingFaceCache::Model> cached = cache.find_model();
  if (cached && (cached->is_whole || HuggingFace::is_switched_off())) return cached->path;
  if (HuggingFace::is_switched_off()) {
    fail(ErrorKind::kNetwork, "{}{}{} has not been downloaded, and HF_HUB_OFFLINE is set", name.repository,
         name.variant.empty() ? "" : ":", name.variant);
  }
  Fetch(name, folder, cache, on_progress).run(check);
  if (std::optional<fs::path> model = find_received_model(folder, name)) return *model;
  fail(ErrorKind::kIo, "{} was changed during the download; try again", folder.string());
}

}  // namespace

bool is_hub_name(std::string_view text) { return parse_hub_name(text).has_value(); }

fs::path fetch_model(std::string_view name, const ProgressHandler& on_progress, const DescriptionCheck& check) {
  const std::optional<HubName> parsed = parse_hub_name(name);
  if (!parsed) fail(ErrorKind::kInvalidArgument, "\"{}\" is not a hub name such as Qwen/Qwen3.5-2B", name);
  try {
    return find_or_fetch(*parsed, on_progress, check);
  } catch (const fs::filesystem_error& error) {
    fail(ErrorKind::kIo, "cannot use {}: {}", error.path1().string(), error.code().message());
  }
}

bool distrust_download(std::string_view name) {
  const std::optional<HubName> parsed = parse_hub_name(name);
  std::error_code ignored;
  return parsed && fs::remove(receipt_path(folder_of(*parsed), *parsed), ignored);
}

}  // namespace qwick
