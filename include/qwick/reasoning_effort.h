#pragma once

namespace qwick {

// Sets how long a model thinks. If the model's chat template has effort levels, the nearest one is used. Otherwise the
// effort becomes a budget of thinking tokens.
enum class ReasoningEffort { kMinimal, kLow, kMedium, kHigh, kExtraHigh, kMax };

}  // namespace qwick
