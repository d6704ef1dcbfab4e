#pragma once

#include <filesystem>

#include "hub/hub.h"
#include "hub/hub_client.h"
#include "hub/huggingface_cache.h"

namespace qwick {

// Brings a folder to the state of a listing, as far as the model needs, and writes the receipt.
void fetch_into(const std::filesystem::path& folder, HubClient& hub, const Listing& listing, const HubName& name,
                const HuggingFaceCache& cache, const FetchRequest& request);

}  // namespace qwick
