#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "models/decoder.h"

namespace qwick {

// The root mean square of each of the output head's inputs. Random tokens show it as well as text does, and favour no
// language. It uses the page and the slot as scratch, and gives nothing if it is interrupted.
std::optional<std::vector<float>> measure_hidden_sizes(const Decoder& decoder, const ModelConfig& config, PageId page,
                                                       SlotId slot, const std::function<bool()>& interrupted);

}  // namespace qwick
