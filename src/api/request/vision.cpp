#include "api/request/vision.h"

#include <algorithm>
#include <utility>

#include "api/load/cache_identity.h"
#include "base/error.h"
#include "image/read_pixels.h"

namespace qwick {

void Vision::require_tower() const {
  if (limits_.max_pixels == 0) fail(ErrorKind::kUnsupported, "this model takes no pictures: {}", limits_.why_none);
}

Picture Vision::read(std::string_view file, const PictureOptions& options) const {
  require_tower();
  const image::Size size = {options.width, options.height};
  const bool has_size = size != image::Size{};
  if (has_size && (std::min(size.width, size.height) < 1 ||
                   std::cmp_greater(std::max(size.width, size.height), image::kMaxFileSide))) {
    fail(ErrorKind::kInvalidArgument, "a picture's height and width are {} and {}, and must be from 1 to {}",
         size.height, size.width, image::kMaxFileSide);
  }
  const std::lock_guard lock(decoding_);
  const auto pixels = std::make_shared<Pixels>(
      image::read_pixels(file, {.min_pixels = limits_.min_pixels,
                                .max_pixels = std::clamp(options.max_pixels, kTokenPixels, limits_.max_pixels),
                                .size = has_size ? std::optional(size) : std::nullopt,
                                .max_held_bytes = limits_.max_held_bytes,
                                .on_progress = options.on_progress}));
  // The salt is mixed into the digest because the tower reuses its last result by digest. The time saved would
  // otherwise tell a client which picture a client with another salt has sent.
  const CacheScope scope = cache_scope(options.cache_salt);
  pixels->digest[0] ^= static_cast<std::uint32_t>(scope);
  pixels->digest[1] ^= static_cast<std::uint32_t>(scope >> 32);
  return {.pixels = pixels, .width = pixels->width, .height = pixels->height};
}

void Vision::check(std::span<const Message> messages) const {
  for (const Message& message : messages) {
    for (const Picture& picture : message.pictures) {
      require_tower();
      if (!picture.pixels || picture.pixels->tokens() * kTokenPixels <= limits_.max_pixels) continue;
      fail(ErrorKind::kInvalidArgument,
           "a picture is {}x{}, and this model takes {} pixels; have it read the file itself", picture.pixels->width,
           picture.pixels->height, limits_.max_pixels);
    }
  }
}

}  // namespace qwick
