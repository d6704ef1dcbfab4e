#pragma once

#include <cstdint>

namespace qwick::image {

struct Size {
  int width = 0, height = 0;

  std::int64_t area() const { return std::int64_t{width} * height; }
  Size transposed() const { return {height, width}; }
  bool operator==(const Size&) const = default;
};

// The size in whole tokens that Qwen's preprocessor gives a picture, except that `max_pixels` always holds. Throws if
// the picture is too long and thin.
Size fit(Size size, int min_pixels, int max_pixels);

}  // namespace qwick::image
