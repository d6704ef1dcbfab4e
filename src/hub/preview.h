#pragma once

#include <filesystem>

#include "hub/hub.h"
#include "hub/hub_client.h"
#include "hub/name.h"

namespace qwick {

// Fetches a checkpoint's config, or the headers of a GGUF and of the files that go with it. Throws for an MNN or ONNX
// export, whose description is spread among its weights.
ModelPreview fetch_preview(const std::filesystem::path& folder, HubClient& hub, const Listing& listing,
                           const HubName& name);

}  // namespace qwick
