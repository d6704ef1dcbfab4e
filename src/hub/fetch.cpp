#include "hub/fetch.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/os/folders.h"
#include "hub/download.h"
#include "hub/preview.h"
#include "hub/receipt.h"
#include "hub/selection.h"
#include "hub/update.h"
#include "names/gguf_names.h"
#include "names/weight_files.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

// Weights that are smaller than this come about as soon as their headers would.
constexpr std::uint64_t kFewestBytesWorthPreview = 64 << 20;

class Fetch {
 public:
  Fetch(const fs::path& folder, HubClient& hub, const Listing& listing, const HubName& name,
        const HuggingFaceCache& cache, const FetchRequest& request)
      : folder_(folder), hub_(hub), listing_(listing), name_(name), cache_(cache), request_(request) {}

  void run() {
    const FileNames available = names_in(listing_);
    const bool is_checkpoint = wants_checkpoint(name_, available);
    Selection selection = is_checkpoint ? Selection() : choose_files(name_, available);

    // The receipt's lock keeps other processes from fetching the same model, and one of them may just have done so.
    PartialFile receipt(receipt_path(folder_, name_), PartialFile::IfAbandoned::kRemove);
    finish_update(folder_, name_);
    if (!request_.refresh && find_received_model(folder_, name_)) return;
    // Any model that is here may own a file that this one would replace.
    const bool is_update = request_.local_folder.empty() && !read_receipts(folder_).empty();
    target_ = is_update ? update_folder(folder_, name_) : folder_;
    if (is_checkpoint) {
      obtain_checkpoint(available);
    } else {
      with_readable_choice(name_, available, [&](const Selection& choice) { obtain_selection(selection = choice); });
    }
    if (is_update) return replace_model(selection);
    const std::string text = format_receipt(listing_.commit, selection.model, obtained_);
    receipt.file().write(0, std::as_bytes(std::span(text)));
    receipt.commit();
  }

 private:
  void replace_model(const Selection& selection) {
    const std::optional<Receipt> old = read_receipt(folder_, name_);
    if (old && old->is_whole && request_.checks.whole &&
        (kept_.size() < obtained_.size() || kept_.size() < old->files.size())) {
      require_no_worse(old->model, selection.model_in(target_));
    }
    for (const std::string& file : kept_) remove_file(target_ / to_path(file));
    commit_update(folder_, name_, listing_.commit, selection.model, obtained_);
  }

  // Refuses an update that cannot run or loses a part, unless the old version cannot run either. Someone may keep such
  // a model for another program, and want its updates.
  void require_no_worse(const fs::path& old, const fs::path& update) const {
    show_kept_files();
    try {
      request_.checks.whole(update);
      require_same_parts(old, update);
    } catch (const Error& error) {
      try {
        if (error.kind() != ErrorKind::kIo) request_.checks.whole(old);
      } catch (const Error&) {
        return;
      }
      refuse_update(error);
    }
  }

  void require_same_parts(const fs::path& old, const fs::path& update) const {
    const std::vector<std::string> kept = request_.checks.list_parts(update);
    for (const std::string& part : request_.checks.list_parts(old)) {
      if (std::ranges::count(kept, part) == 0) fail(ErrorKind::kUnsupported, "it lacks {}", part);
    }
  }

  [[noreturn]] void refuse_update(const Error& error) const {
    fail(error.kind(), "the new version of {} does not work, so the one that you have is kept: {}", name_.text(),
         error.what());
  }

  // Links or copies the unchanged files into the update's folder, since a check needs all of the new version in one
  // place. Not every file system has links.
  void show_kept_files() const {
    for (const std::string& file : kept_) {
      const fs::path link = target_ / to_path(file);
      if (fs::exists(link)) continue;
      make_folders(link.parent_path());
      std::error_code error;
      fs::create_symlink(folder_ / to_path(file), link, error);
      if (error) fs::create_hard_link(folder_ / to_path(file), link, error);
      if (error) fs::copy_file(folder_ / to_path(file), link);
    }
  }

  void check_description() const {
    show_kept_files();
    try {
      if (request_.checks.description) request_.checks.description(target_);
    } catch (const Error& error) {
      if (target_ != folder_ && find_received_model(folder_, name_)) refuse_update(error);
      throw;
    }
  }

  void check_size(const PendingDownload& download) const {
    if (request_.checks.size) request_.checks.size(download);
  }

  void announce(const std::string& model) const {
    log_notice(fmt::format("fetching {} from {} into {}", model, hub_.site().title, folder_));
  }

  void obtain_selection(const Selection& selection) {
    obtained_.clear();  // An earlier choice may have been passed over.
    kept_.clear();
    announce(selection.model.empty() ? name_.repository : selection.model);
    if (selection.is_adapter) return obtain(selection.files);
    check_size({.model = selection.model});
    obtain_after_preview(selection);
  }

  void obtain_checkpoint(const FileNames& available) {
    announce(name_.repository);
    const FileNames descriptions = description_files(name_, available);
    FileNames possible(kDescriptionFiles.begin(), kDescriptionFiles.end());
    possible.insert(possible.end(), {"tokenizer.json", "model.safetensors.index.json"});
    for (const std::string& file : possible) {
      if (std::ranges::count(descriptions, file) == 0) clear_away(file);  // An older commit may have had it.
    }
    obtain(descriptions);
    check_description();
    const FileNames shards = shard_names(target_, available);
    check_size({.config = target_ / "config.json"});
    obtain_after_preview({"", shards});
  }

  void obtain_after_preview(const Selection& selection) {
    FileNames weights, others;
    for (const std::string& file : selection.files) (has_weights(file) ? weights : others).push_back(file);
    obtain(others, selection.model);
    const std::vector<RemoteFile> missing = gather(weights, selection.model);
    std::uint64_t missing_bytes = 0;
    for (const RemoteFile& file : missing) missing_bytes += file.size;
    const bool is_worth_it = missing_bytes >= std::min(kFewestBytesWorthPreview, request_.checks.room_bytes);
    // An update has checks of its own, which compare it with the model that it replaces.
    if (request_.checks.preview && is_worth_it && !find_received_model(folder_, name_)) {
      preview({selection.model, weights});
    }
    download_all(missing, selection.model);
  }

  void preview(const Selection& weights) const {
    const ScratchFolder scratch;
    const fs::path folder = scratch.path() / to_path(name_.repository);  // The name may say what the model is for.
    fs::create_directories(folder);
    for (const RemoteFile& file : obtained_) {
      if (has_weights(file.path)) continue;
      const fs::path copy = folder / to_path(file.path);
      fs::create_directories(copy.parent_path());
      fs::copy_file((std::ranges::count(kept_, file.path) > 0 ? folder_ : target_) / to_path(file.path), copy);
    }
    for (const std::string& file : weights.files) {
      fetch_without_weights(hub_, find_listed(listing_, file, name_), folder, request_.checks.has_whole_header);
    }
    check_preview(folder, name_, [&] { request_.checks.preview(weights.model_in(folder)); });
  }

  void obtain(const FileNames& names, std::string_view model = {}) { download_all(gather(names, model), model); }

  std::string local_name(const std::string& name, std::string_view model) const {
    return request_.local_folder.empty() ? name : name_in_shared_folder(name, model);
  }

  // Takes the files that this machine has already, and returns the others.
  std::vector<RemoteFile> gather(const FileNames& names, std::string_view model) {
    std::vector<RemoteFile> missing;
    for (const std::string& name : names) {
      const RemoteFile& file = find_listed(listing_, name, name_);
      const std::string local = local_name(name, model);
      obtained_.emplace_back(file).path = local;
      if (target_ != folder_ && is_copy_of(file, folder_ / to_path(name), request_.on_progress)) {
        clear_away(name);
        kept_.push_back(name);
        continue;
      }
      if (is_copy_of(file, target_ / to_path(local), request_.on_progress)) continue;
      clear_away(local);
      if (!link_from_cache(file)) missing.push_back(file);
    }
    require_space(missing);
    return missing;
  }

  void download_all(const std::vector<RemoteFile>& files, std::string_view model) const {
    for (const RemoteFile& file : files) {
      download(hub_, file, target_ / to_path(local_name(file.path, model)), request_.on_progress);
    }
  }

  // Removes a file that is in the way. That is safe in the store, where no receipt vouches for the target's files yet,
  // but a user's own folder gives an error instead.
  void clear_away(std::string_view file) const {
    const fs::path path = target_ / to_path(file);
    if (!is_present(path)) return;
    if (!request_.local_folder.empty()) {
      fail(ErrorKind::kInvalidArgument, "{} is not the file that {} has; move it away, or choose another folder", path,
           name_.repository);
    }
    remove_file(path);
  }

  // A hard link outlives a cleaning of the cache, but cannot cross file systems.
  bool link_from_cache(const RemoteFile& file) const {
    if (!request_.local_folder.empty()) return false;  // an edit there would reach the cache
    const fs::path link = target_ / to_path(file.path);
    for (const fs::path& candidate : cache_.candidates(file)) {
      if (!is_copy_of(file, candidate, request_.on_progress)) continue;
      std::error_code error;
      fs::create_directories(link.parent_path(), error);
      fs::create_hard_link(real_path(candidate), link, error);
      if (error) fs::create_symlink(candidate, link, error);
      return !error;
    }
    return false;
  }

  // The space is checked for all the files at once, so that the user does not find out only at the last shard.
  void require_space(const std::vector<RemoteFile>& files) const {
    std::error_code error;
    std::uint64_t needed = 0;
    for (const RemoteFile& file : files) {
      const std::uint64_t held = fs::file_size(target_ / to_path(file.path + ".partial"), error);
      needed += file.size - (error ? 0 : std::min(held, file.size));
    }
    const fs::space_info space = fs::space(folder_, error);
    // Some network file systems report no capacity at all.
    if (error || space.capacity == 0 || space.available >= needed) return;
    fail(ErrorKind::kIo, "the disk is too full for {}: it needs {} and {} is free in {}; make room, or set QWICK_HOME",
         name_.repository, format_bytes(needed), format_bytes(space.available), folder_);
  }

  const fs::path& folder_;
  HubClient& hub_;
  const Listing& listing_;
  const HubName& name_;
  const HuggingFaceCache& cache_;
  const FetchRequest& request_;
  fs::path target_;  // where new files go
  std::vector<RemoteFile> obtained_;
  FileNames kept_;  // the obtained files that an update leaves as they are
};

}  // namespace

void fetch_into(const fs::path& folder, HubClient& hub, const Listing& listing, const HubName& name,
                const HuggingFaceCache& cache, const FetchRequest& request) {
  Fetch(folder, hub, listing, name, cache, request).run();
}

}  // namespace qwick
