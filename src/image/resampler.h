#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "image/size.h"

namespace qwick::image {

// Resizes RGB rows as they are decoded, so that a large picture is never whole in memory. It is an antialiased bicubic
// filter with the rounding of Pillow's, whose values it gives.
class Resampler {
 public:
  // Values are rounded between the two passes, so a picture that will be turned on its side needs the other order.
  enum class Order { kAcrossFirst, kDownFirst };

  Resampler(Size from, Size to, Order order);

  void take_row(std::span<const std::uint8_t> row);
  // Returns the resized picture. Call it after the last row.
  std::vector<std::uint8_t> release() { return std::move(result_); }

 private:
  // The inputs that one output value is made of, and their weights.
  struct Window {
    int first;
    std::vector<std::int32_t> weights;
    int end() const { return first + static_cast<int>(weights.size()); }
  };

  static std::vector<Window> make_windows(int inputs, int outputs);
  std::span<const std::uint8_t> resize_across(std::span<const std::uint8_t> row);
  void finish_row();

  Order order_;
  std::vector<Window> across_, down_;
  int rows_taken_ = 0;
  size_t rows_finished_ = 0;
  std::deque<std::vector<std::int32_t>> sums_;  // of the rows that have been begun
  std::vector<std::uint8_t> resized_, rounded_, result_;
};

}  // namespace qwick::image
