#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "qwick/types.h"

namespace qwick {

// Whether the text has the form "owner/name" or "owner/name:QUANT".
bool is_hub_name(std::string_view text);

// Sees a checkpoint's folder when it holds all but the weights, and throws to spare the user a useless download.
using DescriptionCheck = std::function<void(const std::filesystem::path& folder)>;

// The local folder, or GGUF file, of a model on the hub. A model that is already whole in the store or in the Hugging
// Face cache needs no network. Throws kRefused or kNotFound if the hub says no, and kNetwork if it says nothing.
std::filesystem::path fetch_model(std::string_view name, const ProgressHandler& on_progress,
                                  const DescriptionCheck& check = {});

// Makes the next fetch check the stored files against the hub. Returns false if the store has no such model.
bool distrust_download(std::string_view name);

}  // namespace qwick
