#include "hub/hub.h"

#include "base/error.h"
#include "base/log.h"
#include "base/os/folders.h"
#include "hub/download.h"
#include "hub/fetch.h"
#include "hub/preview.h"
#include "hub/provenance.h"
#include "hub/receipt.h"
#include "hub/retry.h"
#include "hub/selection.h"
#include "hub/store.h"
#include "hub/update.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

const Site& first_choice(const StoreOptions& store) {
  return site_of(store.hub.value_or(is_switched_on("VLLM_USE_MODELSCOPE") ? Hub::kModelScope : Hub::kHuggingFace));
}

struct Copy {
  Hub hub;
  fs::path folder;
  Receipt receipt;
};

std::optional<Copy> find_in_store(const HubName& name, const StoreOptions& store) {
  std::vector<Site> sites = {first_choice(store)};
  for (const Site& site : kSites) {
    if (!store.hub && site.hub != sites[0].hub) sites.push_back(site);
  }
  for (const Site& site : sites) {
    const fs::path folder = download_folder(site, name, store);
    finish_updates(folder);
    if (auto receipt = read_receipt(folder, name); receipt && receipt->is_whole)
      return Copy{site.hub, folder, *receipt};
    // The bare name may have fetched this very GGUF.
    const auto bare = name.variant.empty() ? std::nullopt : read_receipt(folder, {name.repository, ""});
    if (bare && bare->is_whole && bare->model.extension() == ".gguf" && is_first_choice(name, utf8_of(bare->model)))
      return Copy{site.hub, folder, *bare};
  }
  return std::nullopt;
}

std::optional<fs::path> find_damaged_file(const Copy& copy, const ProgressHandler& on_progress) {
  for (const RemoteFile& file : copy.receipt.entries) {
    fs::path path = copy.folder / to_path(file.path);
    if (!file.checksum.hex.empty() && !is_copy_of(file, path, on_progress)) return path;
  }
  return std::nullopt;
}

struct Offer {
  HubClient hub;
  Listing listing;
};

Offer ask(const Site& site, HubClient::Standing standing, const HubName& name, const StoreOptions& store) {
  HubClient hub(site, standing);
  const bool is_default = revision_folder(site, store.revision) == "main";
  Listing listing = list_repository(hub, name.repository, is_default ? "" : store.revision);
  return {std::move(hub), std::move(listing)};
}

// A revision means nothing on another hub, so it rules the fallback out.
Offer ask_a_hub(const HubName& name, const StoreOptions& store) {
  using enum HubClient::Standing;
  const Site& site = first_choice(store);
  if (store.hub || site.hub != Hub::kHuggingFace || revision_folder(site, store.revision) != "main") {
    return ask(site, kTrusted, name, store);
  }
  try {
    return ask(site, kOnTrial, name, store);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNetwork || dynamic_cast<const RateLimitError*>(&error) != nullptr) throw;
    log_notice(fmt::format("Hugging Face cannot be reached, so trying ModelScope: {}", error.what()));
    try {
      return ask(site_of(Hub::kModelScope), kTrusted, name, store);
    } catch (const Error& second) {
      fail(ErrorKind::kNetwork, "{}. ModelScope did not help: {}", error.what(), second.what());
    }
  }
}

std::optional<fs::path> find_in_cache(const HuggingFaceCache& cache, const StoreOptions& store) {
  if (store.hub.value_or(Hub::kHuggingFace) != Hub::kHuggingFace) return std::nullopt;
  const std::optional<HuggingFaceCache::Model> cached = cache.find_model();
  if (cached && (cached->is_whole || is_switched_on("HF_HUB_OFFLINE"))) return cached->path;
  return std::nullopt;
}

HuggingFaceCache cache_of(const HubName& name, const StoreOptions& store) {
  return {name, store.revision.empty() ? "main" : store.revision};
}

void require_online(const HubName& name) {
  if (!is_switched_on("HF_HUB_OFFLINE")) return;
  fail(ErrorKind::kNetwork, "{} has not been downloaded in full, and HF_HUB_OFFLINE is set", name.text());
}

FetchedModel find_or_fetch(const HubName& name, const FetchRequest& request) {
  StoreOptions store = request.store;
  const bool is_offline = is_switched_on("HF_HUB_OFFLINE");
  const HuggingFaceCache cache = cache_of(name, store);
  const std::optional<Copy> copy = request.local_folder.empty() ? find_in_store(name, store) : std::nullopt;
  if (request.local_folder.empty() && (!request.refresh || is_offline)) {
    if (copy) return {copy->receipt.model};
    if (std::optional<fs::path> cached = find_in_cache(cache, store)) return {*cached};
  }
  require_online(name);

  if (copy) store.hub = copy->hub;  // the copy that runs is the one to bring up to date
  Offer offer = ask_a_hub(name, store);
  const fs::path folder = request.local_folder.empty() ? download_folder(offer.hub.site(), name, store)
                                                       : absolute_path(request.local_folder);
  fetch_into(folder, offer.hub, offer.listing, name, cache, request);
  if (std::optional<fs::path> model = find_received_model(folder, name)) return {*model, true};
  fail(ErrorKind::kIo, "{} was changed during the download; try again", folder);
}

}  // namespace

bool is_hub_name(std::string_view text) { return parse_hub_name(text).has_value(); }

FetchedModel fetch_model(const FetchRequest& request) {
  const std::optional<HubName> name = parse_hub_name(request.name);
  if (!name) fail(ErrorKind::kInvalidArgument, "\"{}\" is not a hub name such as Qwen/Qwen3.5-2B", request.name);
  return with_file_errors([&] { return find_or_fetch(*name, request); });
}

std::optional<fs::path> find_downloaded_model(const FetchRequest& request) {
  const HubName name = *parse_hub_name(request.name);
  return with_file_errors([&] {
    const std::optional<Copy> copy = find_in_store(name, request.store);
    return copy ? copy->receipt.model : find_in_cache(cache_of(name, request.store), request.store);
  });
}

void preview_model(const PreviewRequest& request) {
  const HubName name = *parse_hub_name(request.name);
  require_online(name);
  Offer offer = ask_a_hub(name, request.store);
  read_preview(offer.hub, offer.listing, name, request);
}

std::optional<fs::path> repair_download(FetchRequest request, std::span<const fs::path> files) {
  const HubName name = *parse_hub_name(request.name);
  const auto find_copy = [&] { return with_file_errors([&] { return find_in_store(name, request.store); }); };
  const std::optional<Copy> copy = find_copy();
  const std::optional<fs::path> damaged =
      copy ? find_damaged_file(*copy, request.on_progress) : find_damaged_blob(files, request.on_progress);
  if (!damaged) return std::nullopt;
  if (is_switched_on("HF_HUB_OFFLINE")) {
    fail(ErrorKind::kBadModel, "{} is damaged, and cannot be fetched again while HF_HUB_OFFLINE is set", *damaged);
  }
  log_notice(fmt::format("{} is damaged, so it is fetched again", *damaged));
  request.refresh = true;
  fs::path repaired = fetch_model(request).path;
  if (const std::optional<Copy> now = find_copy(); copy && now && now->receipt.commit != copy->receipt.commit) {
    log_notice(fmt::format("the hub has a newer version of {}, which runs from now on", name.text()));
  }
  return repaired;
}

}  // namespace qwick
