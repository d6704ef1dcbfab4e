#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Prometheus's text format. Its C++ library is not packaged for every system that we build on.
namespace qwick::server {

struct Histogram {
  explicit Histogram(std::span<const double> upper_bounds) : bounds(upper_bounds), counts(bounds.size() + 1) {}
  void observe(double value);

  std::span<const double> bounds;
  std::vector<std::uint64_t> counts;  // for each bound, and then beyond the last
  double sum = 0;
};

// Such as `handler="/chat"`.
std::string label(std::string_view name, std::string_view value);

class Exposition {
 public:
  // Every sample gets `common_label`.
  explicit Exposition(std::string common_label) : common_label_(std::move(common_label)) {}

  void gauge(std::string_view name, std::string_view help, double value);
  void counter(std::string_view name, std::string_view help, std::uint64_t value);
  void histogram(std::string_view name, std::string_view help, const Histogram& histogram);
  // A metric with several samples is declared once, and then gets a call of sample() for each.
  void declare(std::string_view name, std::string_view type, std::string_view help);
  void sample(std::string_view name, std::string_view labels, double value);

  const std::string& text() const { return text_; }

 private:
  std::string common_label_;
  std::string text_;
};

}  // namespace qwick::server
