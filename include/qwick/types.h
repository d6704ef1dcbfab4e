#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace qwick {

using Token = std::int32_t;

struct Message {
  std::string role;  // "system", "user", "assistant" or "tool"
  std::string content;
  std::string reasoning;  // an assistant's thoughts; the model's template decides whether they are shown to it again
};

// A piece of a streamed reply. Each part is whole UTF-8 characters, and either may be empty.
struct Delta {
  std::string reasoning;
  std::string text;
};

// How an unquantised checkpoint is stored and run. kAsStored is kBf16, except that it does not round F32 weights.
enum class Quantization { kQ4, kQ8, kBf16, kAsStored };

// A download or a conversion, in bytes. The last report of an activity has done == total.
struct Progress {
  std::string_view activity;  // such as "Downloading model.safetensors"
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};

using ProgressHandler = std::function<void(const Progress&)>;

}  // namespace qwick
