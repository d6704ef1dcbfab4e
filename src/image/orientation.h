#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "image/size.h"

namespace qwick::image {

// What makes a stored picture upright: first the mirrorings, and then the exchange of its axes.
struct Orientation {
  bool mirrors_x = false, mirrors_y = false, transposes = false;

  // The block may have JPEG's "Exif" prefix. One that is damaged or empty leaves the picture as it is.
  static Orientation from_exif(std::string_view block);

  std::vector<std::uint8_t> apply(std::vector<std::uint8_t> rgb, Size stored) const;
};

inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

}  // namespace qwick::image
