#include "image/size.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "types/pixels.h"

namespace qwick::image {

Size fit(Size size, int min_pixels, int max_pixels) {
  constexpr std::int64_t kMaxRatio = 200;
  QWICK_ASSERT(size.width > 0 && size.height > 0 && max_pixels >= kTokenPixels);
  if (std::max(size.width, size.height) > kMaxRatio * std::min(size.width, size.height)) {
    fail(ErrorKind::kInvalidArgument, "the picture is {}x{}, and one side may be at most {} times the other",
         size.width, size.height, kMaxRatio);
  }
  const auto by = [&](const auto& tokens_along) {
    return Size{static_cast<int>(tokens_along(size.width)) * kTokenSide,
                static_cast<int>(tokens_along(size.height)) * kTokenSide};
  };
  const auto area = static_cast<double>(size.area());
  Size fitted = by([](double side) { return std::nearbyint(side / kTokenSide); });  // ties go to the even one
  if (const int least = std::clamp(min_pixels, kTokenPixels, max_pixels); fitted.area() < least) {
    fitted = by([&](double side) { return std::ceil(side * std::sqrt(least / area) / kTokenSide); });
  }
  if (fitted.area() <= max_pixels) return fitted;
  const double most_tokens = std::floor(static_cast<double>(max_pixels) / kTokenPixels);
  return by([&](double side) {
    return std::clamp(std::floor(side / std::sqrt(area / max_pixels) / kTokenSide), 1.0, most_tokens);
  });
}

}  // namespace qwick::image
