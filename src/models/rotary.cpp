#include "models/rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace qwick {
namespace {

// YaRN leaves the pairs that turn often within the original context, slows those that do not, and blends in between.
double yarn_slowdown(const RopeConfig& config, int pair) {
  const YarnConfig& yarn = *config.yarn;
  const auto pair_that_turns = [&](double turns) {
    return config.dims * std::log(yarn.original_context / (2 * std::numbers::pi * turns)) /
           (2 * std::log(config.theta));
  };
  const double low = std::max(std::floor(pair_that_turns(yarn.beta_fast)), 0.0);
  const double high = std::min(std::ceil(pair_that_turns(yarn.beta_slow)), config.dims - 1.0);
  const double blend = std::clamp((pair - low) / (high == low ? 0.001 : high - low), 0.0, 1.0);
  return 1 - blend + blend / yarn.factor;
}

}  // namespace

Rotary make_rotary(const RopeConfig& config) {
  Rotary rotary;
  for (int pair = 0; pair < config.dims / 2; ++pair) {
    const double frequency = std::pow(config.theta, -2.0 * pair / config.dims);
    rotary.frequencies.push_back(static_cast<float>(config.yarn ? frequency * yarn_slowdown(config, pair) : frequency));
    const int axis = pair % 3;
    rotary.axes.push_back(pair < 3 * config.sections[axis] ? axis : 0);
  }
  if (config.yarn) rotary.magnitude = static_cast<float>(config.yarn->attention_factor);
  return rotary;
}

}  // namespace qwick
