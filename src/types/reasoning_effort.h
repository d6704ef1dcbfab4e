#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "qwick/reasoning_effort.h"

namespace qwick {

struct EffortLevel {
  ReasoningEffort effort;
  std::string_view name;      // as templates spell it
  std::optional<int> budget;  // in tokens of thought, for a model whose template has no levels
};

// In the order of the enum.
inline constexpr std::array<EffortLevel, 6> kEffortLevels = {{{ReasoningEffort::kMinimal, "minimal", 128},
                                                              {ReasoningEffort::kLow, "low", 512},
                                                              {ReasoningEffort::kMedium, "medium", 2048},
                                                              {ReasoningEffort::kHigh, "high", 8192},
                                                              {ReasoningEffort::kExtraHigh, "xhigh", 32768},
                                                              {ReasoningEffort::kMax, "max", std::nullopt}}};

constexpr const EffortLevel& level_of(ReasoningEffort effort) { return kEffortLevels.at(static_cast<size_t>(effort)); }

constexpr std::optional<ReasoningEffort> effort_named(std::string_view name) {
  for (const EffortLevel& level : kEffortLevels) {
    if (level.name == name) return level.effort;
  }
  return std::nullopt;
}

}  // namespace qwick
