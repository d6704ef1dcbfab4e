#pragma once

#include <cstdint>

#include "base/error.h"

namespace qwick::grammar {

// A few characters can describe an automaton of any size, so the work on one is counted. A step is some 20 ns.
class Effort {
 public:
  static constexpr std::uint64_t kStepsToCompile = 50'000'000;

  explicit Effort(std::uint64_t steps = kStepsToCompile) : left_(steps) {}

  void spend(std::uint64_t steps) {
    if (steps > left_) give_up();
    left_ -= steps;
  }

  std::uint64_t left() const { return left_; }

  [[noreturn]] static void give_up() {
    fail(ErrorKind::kUnsupported, "the grammar is too complex; use fewer alternatives, or smaller counts");
  }

 private:
  std::uint64_t left_;
};

}  // namespace qwick::grammar
