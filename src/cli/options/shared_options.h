#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/options/section.h"
#include "qwick/model.h"

// The options that several commands have.
namespace qwick::cli {

inline constexpr const char* kModelHelp = "A hub name such as Qwen/Qwen3.5-2B, a folder, or a .gguf file";

// Such as "auto|cpu|cuda", for the help.
std::string backend_choices();
std::string read_backend(std::string_view name);
std::string read_model(Text name);

// The help gives the values that `model` has as the defaults.
void add_decoding_options(const Section& section, ModelOptions& model);

void add_encoding_option(const Section& section, std::string& encoding);
// `store_option` is the name of the option that says where the store is.
void add_hub_options(const Section& section, StoreOptions& store, Text store_option);

// Each of these includes the one before.
void add_loading_options(const Section& section, ModelOptions& model);
void add_model_options(CLI::App& command, ModelOptions& model);
void add_conversation_options(CLI::App& command, ModelOptions& model, GenerateOptions& generation,
                              std::optional<std::string>& system);

}  // namespace qwick::cli
