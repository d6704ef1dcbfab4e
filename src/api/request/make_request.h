#pragma once

#include <span>
#include <vector>

#include "api/request/sampling_defaults.h"
#include "engine/request.h"
#include "qwick/model.h"

namespace qwick {

// Throws if an id is outside the vocabulary. `what` names the list in the message.
void check_token_ids(std::span<const Token> tokens, const ModelInfo& model, std::string_view what);

// Checks a prompt and its options, and fills in what they leave unset.
Request make_request(std::vector<Token> prompt, const GenerateOptions& options, const SamplingSettings& defaults,
                     const ModelInfo& model, const ChatSettings& chat);

// Drops the prompt's start if the options allow and call for that. Returns how many tokens went.
int truncate_prompt(std::vector<Token>& prompt, std::span<PlacedPicture> pictures, const GenerateOptions& options,
                    const ModelInfo& model);

// A request that fills `logits` with a row for each of the last `count` tokens.
Request make_logits_request(std::span<const Token> tokens, int count, const ModelInfo& model,
                            std::vector<float>& logits);

// The threshold is the same as vLLM's.
constexpr bool is_greedy(float temperature) { return temperature < 1e-5F; }

}  // namespace qwick
