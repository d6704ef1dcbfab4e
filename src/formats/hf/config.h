#pragma once

#include "formats/model/config.h"
#include "formats/reading/fields.h"

namespace qwick {

// Takes the whole of a config.json, and returns a valid config.
ModelConfig parse_hf_config(const Fields& top);

// Multimodal configs nest the language model's fields.
Fields text_fields(const Fields& top);

}  // namespace qwick
