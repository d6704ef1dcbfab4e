#pragma once

#include <functional>
#include <string>

#include "base/json/json.h"
#include "cli/conversation/assistant.h"

namespace qwick::cli {

// Streams what `generate` produces: the answer and a line feed to standard output, and thoughts to standard error.
CountedReply print_reply(GenerateOptions options, const std::function<CountedReply(const GenerateOptions&)>& generate);

// In tokens that were computed, per second; 0 if there were none.
double prefill_speed(const CountedReply& reply);
double decode_speed(const CountedReply& reply);
// The same in megapixels.
double vision_speed(const CountedReply& reply);

// Token counts and speeds, in one line.
std::string describe_speed(const CountedReply& reply);

nlohmann::ordered_json to_json(const DraftCounts& drafts);

}  // namespace qwick::cli
