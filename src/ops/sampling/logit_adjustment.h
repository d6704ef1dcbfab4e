#pragma once

#include <cstdint>

// Penalties and biases. GPU kernels include this too.
namespace qwick {

// The penalty and bias that apply to one token's logit.
struct LogitAdjustment {
  std::int32_t token = 0;
  float repetition = 1;  // divides a positive logit, and multiplies a negative one
  float bias = 0;        // is added after that
  int uses = 0;          // how often the reply has used the token
};

// The penalties that apply to each token that the reply has already used.
struct ReplyPenalties {
  float repetition = 1;
  float presence = 0;
  float frequency = 0;  // for each use
};

constexpr float adjust_logit(float logit, LogitAdjustment by, const ReplyPenalties& penalties) {
  if (by.uses > 0) {
    by.repetition = penalties.repetition;
    by.bias = by.bias - penalties.presence - penalties.frequency * static_cast<float>(by.uses);
  }
  return (logit > 0 ? logit / by.repetition : logit * by.repetition) + by.bias;
}

}  // namespace qwick
