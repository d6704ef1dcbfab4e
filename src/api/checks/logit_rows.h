#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include "qwick/model.h"

namespace qwick {

// The logits that follow each of the last `count` tokens.
class LogitRows {
 public:
  LogitRows(Model& model, std::span<const Token> tokens, int count)
      : logits_(model.logits(tokens, count)), width_(model.info().vocabulary_size) {}

  std::span<const float> operator[](size_t row) const {
    return std::span(logits_.values).subspan(row * width_, width_);
  }

 private:
  Logits logits_;
  size_t width_;
};

inline double mean_of(std::span<const float> logits) {
  return std::reduce(logits.begin(), logits.end(), 0.0) / logits.size();
}

inline Token likeliest_of(std::span<const float> logits) {
  return static_cast<Token>(std::ranges::max_element(logits) - logits.begin());
}

}  // namespace qwick
