#pragma once

#include <functional>
#include <string>

#include "base/json.h"
#include "qwick/model.h"

namespace qwick::cli {

// Streams what `generate` produces: the answer and a line feed to standard output, and thoughts to standard error.
Reply print_reply(GenerateOptions options, const std::function<Reply(const GenerateOptions&)>& generate);

// In tokens that were computed, per second; 0 if there were none.
double prefill_speed(const Reply& reply);
double decode_speed(const Reply& reply);
// The same in megapixels.
double vision_speed(const Reply& reply);

// Token counts and speeds, in one line.
std::string describe_speed(const Reply& reply);

nlohmann::ordered_json to_json(const DraftCounts& drafts);

}  // namespace qwick::cli
