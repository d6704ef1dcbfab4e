#include "quant/format.h"

namespace qwick {

std::optional<Format> format_named(std::string_view name) {
  for (int index = 0; index < kFormatCount; ++index) {
    if (name == kFormatTraits[index].name) return static_cast<Format>(index);
  }
  return std::nullopt;
}

}  // namespace qwick
