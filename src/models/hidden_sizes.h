#pragma once

#include <vector>

#include "models/decoder.h"

namespace qwick {

inline constexpr int kHiddenSizeRows = 16;  // in each step

// The root mean square of each of the output head's inputs. Random tokens show it as well as text does, and favour no
// language. It uses the page and the slot as scratch.
std::vector<float> measure_hidden_sizes(const Decoder& decoder, const ModelConfig& config, PageId page, SlotId slot);

}  // namespace qwick
