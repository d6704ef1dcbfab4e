#include "image/resampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace qwick::image {
namespace {

constexpr int kWeightBits = 22;
constexpr std::int32_t kHalf = 1 << (kWeightBits - 1);

// The Catmull-Rom spline.
double cubic(double distance) {
  const double x = std::abs(distance);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

std::uint8_t to_level(std::int32_t sum) { return static_cast<std::uint8_t>(std::clamp(sum >> kWeightBits, 0, 255)); }

}  // namespace

Resampler::Resampler(Size from, Size to, Order order)
    : order_(order),
      across_(make_windows(from.width, to.width)),
      down_(make_windows(from.height, to.height)),
      resized_(size_t{3} * to.width) {
  result_.reserve(3 * to.area());
}

std::vector<Resampler::Window> Resampler::make_windows(int inputs, int outputs) {
  const double step = static_cast<double>(inputs) / outputs, stretch = std::max(step, 1.0);
  const double reach = inputs == outputs ? 0.5 : 2 * stretch;
  std::vector<Window> windows(outputs);
  for (int output = 0; output < outputs; ++output) {
    const double centre = (output + 0.5) * step;
    Window& window = windows[output];
    window.first = std::max(0, static_cast<int>(std::lround(centre - reach)));
    std::vector<double> weights;
    for (int input = window.first; input < std::min<long>(inputs, std::lround(centre + reach)); ++input) {
      weights.push_back(cubic((input + 0.5 - centre) / stretch));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (const double weight : weights) window.weights.push_back(std::lround(weight / total * (1 << kWeightBits)));
  }
  return windows;
}

std::span<const std::uint8_t> Resampler::resize_across(std::span<const std::uint8_t> row) {
  if (row.size() == resized_.size()) return row;
  std::uint8_t* out = resized_.data();
  for (const Window& window : across_) {
    std::array<std::int32_t, 3> sums = {kHalf, kHalf, kHalf};
    const std::uint8_t* in = &row[size_t{3} * window.first];
    for (const std::int32_t weight : window.weights) {
      for (std::int32_t& sum : sums) sum += weight * *in++;
    }
    out = std::ranges::transform(sums, out, to_level).out;
  }
  return resized_;
}

void Resampler::take_row(std::span<const std::uint8_t> row) {
  if (order_ == Order::kAcrossFirst) row = resize_across(row);
  for (size_t output = rows_finished_; output < down_.size() && down_[output].first <= rows_taken_; ++output) {
    if (output - rows_finished_ == sums_.size()) sums_.emplace_back(row.size(), kHalf);
    const std::int32_t weight = down_[output].weights[rows_taken_ - down_[output].first];
    std::int32_t* sums = sums_[output - rows_finished_].data();
    for (size_t i = 0; i < row.size(); ++i) sums[i] += weight * row[i];
  }
  ++rows_taken_;
  while (!sums_.empty() && down_[rows_finished_].end() == rows_taken_) finish_row();
}

void Resampler::finish_row() {
  rounded_.resize(sums_.front().size());
  std::ranges::transform(sums_.front(), rounded_.begin(), to_level);
  const std::span<const std::uint8_t> row = resize_across(rounded_);
  result_.insert(result_.end(), row.begin(), row.end());
  sums_.pop_front();
  ++rows_finished_;
}

}  // namespace qwick::image
