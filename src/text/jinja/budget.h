#pragma once

#include <cstdint>

#include "text/jinja/value.h"

namespace qwick::jinja {

// A template comes with a downloaded model, so it must not be able to hang the process or fill its memory.
struct Limits {
  std::uint64_t steps = 20'000'000;  // expressions, statements and turns of a loop
  std::uint64_t bytes = 1 << 30;     // read and made by operators, filters and methods, in all
  int depth = 400;                   // expressions and blocks in progress, through macro calls
};

// Counts what one render has used of its limits.
class Budget {
 public:
  explicit Budget(const Limits& limits) : limits_(limits) {}

  void step() {
    if (++steps_ > limits_.steps) fail_render("it takes more than {} steps", limits_.steps);
  }
  void spend(std::uint64_t bytes) {
    bytes_ += bytes;
    if (bytes_ > limits_.bytes) fail_render("it handles more than {} bytes", limits_.bytes);
  }
  // Charges the budget for a value that was just made, and returns that value.
  Value spend_on(Value made) {
    spend(made.weight());
    return made;
  }

  // One level of recursion, for as long as it lives.
  class Level {
   public:
    explicit Level(Budget& budget) : budget_(budget) {
      budget.step();
      if (budget.depth_ == budget.limits_.depth) fail_render("it recurses deeper than {} levels", budget.depth_);
      ++budget.depth_;
    }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --budget_.depth_; }

   private:
    Budget& budget_;
  };

 private:
  Limits limits_;
  std::uint64_t steps_ = 0, bytes_ = 0;
  int depth_ = 0;
};

}  // namespace qwick::jinja
