#include "hub/hub.h"

#include "base/error.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/strings.h"
#include "hub/fetch.h"
#include "hub/receipt.h"
#include "hub/selection.h"
#include "hub/store.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

bool is_switched_on(const char* variable) {
  const std::string value = to_lower_case(environment(variable).value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

const Site& first_choice(const StoreOptions& store) {
  return site_of(store.hub.value_or(is_switched_on("VLLM_USE_MODELSCOPE") ? Hub::kModelScope : Hub::kHuggingFace));
}

struct Copy {
  Hub hub;
  fs::path receipt, model;
};

std::optional<Copy> find_in_store(const HubName& name, const StoreOptions& store) {
  std::vector<Site> sites = {first_choice(store)};
  for (const Site& site : kSites) {
    if (!store.hub && site.hub != sites[0].hub) sites.push_back(site);
  }
  for (const Site& site : sites) {
    const fs::path folder = download_folder(site, name, store);
    if (const auto model = find_received_model(folder, name)) return Copy{site.hub, receipt_path(folder, name), *model};
    // The bare name may have fetched this very GGUF.
    const HubName bare = {name.repository, ""};
    const std::optional<fs::path> model = name.variant.empty() ? std::nullopt : find_received_model(folder, bare);
    if (model && model->extension() == ".gguf" && is_first_choice(name, model->native()))
      return Copy{site.hub, receipt_path(folder, bare), *model};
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
    if (error.kind() != ErrorKind::kNetwork) throw;
    log_notice(fmt::format("Hugging Face cannot be reached, so trying ModelScope: {}", error.what()));
    try {
      return ask(site_of(Hub::kModelScope), kTrusted, name, store);
    } catch (const Error& second) {
      fail(ErrorKind::kNetwork, "{}. ModelScope did not help: {}", error.what(), second.what());
    }
  }
}

fs::path find_or_fetch(const HubName& name, const FetchRequest& request) {
  StoreOptions store = request.store;
  const bool is_offline = is_switched_on("HF_HUB_OFFLINE");
  const HuggingFaceCache cache(name, store.revision.empty() ? "main" : store.revision);
  const std::optional<Copy> copy = request.local_folder.empty() ? find_in_store(name, store) : std::nullopt;
  if (request.local_folder.empty() && (!request.refresh || is_offline)) {
    if (copy) return copy->model;
    const bool may_use_cache = store.hub.value_or(Hub::kHuggingFace) == Hub::kHuggingFace;
    const std::optional<HuggingFaceCache::Model> cached = may_use_cache ? cache.find_model() : std::nullopt;
    if (cached && (cached->is_whole || is_offline)) return cached->path;
  }
  if (is_offline) fail(ErrorKind::kNetwork, "{} has not been downloaded, and HF_HUB_OFFLINE is set", name.text());

  if (copy) store.hub = copy->hub;  // the copy that runs is the one to bring up to date
  Offer offer = ask_a_hub(name, store);
  const fs::path folder = request.local_folder.empty() ? download_folder(offer.hub.site(), name, store)
                                                       : fs::absolute(request.local_folder);
  fetch_into(folder, offer.hub, offer.listing, name, cache, request);
  if (std::optional<fs::path> model = find_received_model(folder, name)) return *model;
  fail(ErrorKind::kIo, "{} was changed during the download; try again", folder.string());
}

}  // namespace

bool is_hub_name(std::string_view text) { return parse_hub_name(text).has_value(); }

fs::path fetch_model(const FetchRequest& request) {
  const std::optional<HubName> name = parse_hub_name(request.name);
  if (!name) fail(ErrorKind::kInvalidArgument, "\"{}\" is not a hub name such as Qwen/Qwen3.5-2B", request.name);
  return with_file_errors([&] { return find_or_fetch(*name, request); });
}

bool distrust_download(std::string_view name, const StoreOptions& store) {
  const std::optional<HubName> parsed = parse_hub_name(name);
  const std::optional<Copy> copy = parsed ? find_in_store(*parsed, store) : std::nullopt;
  std::error_code ignored;
  return copy && fs::remove(copy->receipt, ignored);
}

}  // namespace qwick
