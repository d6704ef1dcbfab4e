#pragma once

#include <functional>
#include <string>

#include "base/json/json.h"
#include "cli/conversation/assistant.h"

namespace qwick::cli {

// Streams what `generate` produces: the answer and a line feed to standard output, and thoughts to standard error.
CountedReply print_reply(GenerateOptions options, const std::function<CountedReply(const GenerateOptions&)>& generate);

// These return computed tokens per second, or 0 if no tokens were computed.
double prefill_speed(const CountedReply& reply);
double decode_speed(const CountedReply& reply);
// Returns the vision tower's speed in megapixels per second, or 0 if it encoded nothing.
double vision_speed(const CountedReply& reply);

// Token counts and speeds, in one line.
std::string describe_speed(const CountedReply& reply);

nlohmann::ordered_json to_json(const DraftCounts& drafts);

}  // namespace qwick::cli
