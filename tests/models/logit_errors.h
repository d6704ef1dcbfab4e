#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "models/tiny_model.h"

namespace qwick::test {

// The length of the difference over the length of a token's expected logits.
struct Errors {
  double worst_token, median_token;
};

inline Errors relative_errors(std::span<const float> actual, std::span<const float> expected, size_t vocabulary) {
  EXPECT_EQ(actual.size(), expected.size());
  std::vector<double> errors;
  for (size_t start = 0; start < actual.size(); start += vocabulary) {
    double difference = 0, size = 0;
    for (size_t i = start; i < start + vocabulary; ++i) {
      difference += std::pow(actual[i] - expected[i], 2);
      size += std::pow(expected[i], 2);
    }
    EXPECT_TRUE(std::isfinite(difference));
    errors.push_back(std::sqrt(difference / size));
  }
  std::ranges::sort(errors);
  return {errors.back(), errors[errors.size() / 2]};
}

inline Errors relative_errors(const std::vector<float>& actual, const Expected& expected) {
  return relative_errors(actual, expected.logits, expected.logits.size() / expected.tokens.size());
}

}  // namespace qwick::test
