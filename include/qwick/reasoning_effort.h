#pragma once

namespace qwick {

// How long a model thinks. One whose template has levels gets the nearest of them, and any other a budget of tokens.
enum class ReasoningEffort { kMinimal, kLow, kMedium, kHigh, kExtraHigh, kMax };

}  // namespace qwick
