#include "api/sampling_defaults.h"

#include <algorithm>
#include <array>

namespace qwick {
namespace {

struct Card {
  std::string_view family;  // the start of the architecture's name
  SamplingSettings thinking;
  SamplingSettings thinking_turned_off;
  SamplingSettings plain;  // for a model that does not think unless asked
};

// Temperature, top-p, top-k, presence penalty and repetition penalty. The first family that matches applies.
constexpr std::array<Card, 5> kCards = {{
    {"qwen3_5", {1.0F, 0.95F, 20, 1.5F}, {0.7F, 0.8F, 20, 1.5F}, {1.0F, 1.0F, 20, 2.0F}},
    {"qwen3_vl", {1.0F, 0.95F, 20}, {0.7F, 0.8F, 20, 1.5F}, {0.7F, 0.8F, 20, 1.5F}},
    {"qwen3", {0.6F, 0.95F, 20}, {0.7F, 0.8F, 20}, {0.7F, 0.8F, 20}},
    {"qwen2", {0.6F, 0.95F, 20}, {0.7F, 0.8F, 20}, {0.7F, 0.8F, 20, 0, 1.05F}},
    {"", {0.6F, 0.95F}, {0.2F, 0.9F}, {0.2F, 0.9F}},
}};

}  // namespace

SamplingSettings recommended_sampling(std::string_view architecture, const SamplingHints& from_files,
                                      ThinkingMode mode) {
  const Card& card = *std::ranges::find_if(kCards, [&](const Card& c) { return architecture.starts_with(c.family); });
  const SamplingSettings settings = mode.on              ? card.thinking
                                    : mode.on_by_default ? card.thinking_turned_off
                                                         : card.plain;
  if (mode.on != mode.on_by_default) return settings;
  return {.temperature = from_files.temperature.value_or(settings.temperature),
          .top_p = from_files.top_p.value_or(settings.top_p),
          .top_k = from_files.top_k.value_or(settings.top_k),
          .presence_penalty = from_files.presence_penalty.value_or(settings.presence_penalty),
          .repetition_penalty = from_files.repetition_penalty.value_or(settings.repetition_penalty),
          .min_p = from_files.min_p.value_or(settings.min_p)};
}

}  // namespace qwick
