#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "qwick/types.h"

namespace qwick {

// Whether the text has the form "owner/name" or "owner/name:QUANT".
bool is_hub_name(std::string_view text);

// Sees a checkpoint's folder when it holds all but the weights, and throws to spare the user a useless download.
using DescriptionCheck = std::function<void(const std::filesystem::path& folder)>;

struct FetchRequest {
  std::string name;
  StoreOptions store;
  bool refresh = false;      // ask the hub, even if the model is here
  std::string local_folder;  // in place of the store's
  ProgressHandler on_progress;
  DescriptionCheck check;
};

// The local folder, or GGUF file, of a model on a hub. A model that is already whole in the store or in the Hugging
// Face cache needs no network. Throws kRefused or kNotFound if the hub says no, and kNetwork if it says nothing.
std::filesystem::path fetch_model(const FetchRequest& request);

// Makes the next fetch check the stored files against the hub. Returns false if the store has no such model.
bool distrust_download(std::string_view name, const StoreOptions& store);

}  // namespace qwick
