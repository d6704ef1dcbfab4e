#include "image/orientation.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>
#include <string>

namespace qwick::image {

Orientation Orientation::from_exif(std::string_view block) {
  constexpr size_t kMostBytes = 1 << 16;  // libexif reads no further
  if (block.starts_with(kExifPrefix)) block.remove_prefix(kExifPrefix.size());
  if (block.empty()) return {};
  const std::string bytes = std::string(kExifPrefix).append(block.substr(0, kMostBytes));
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()), exif_data_unref);
  const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort)) return {};
  const int code = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return {.mirrors_x = code == 2 || code == 3 || code == 7 || code == 8,
          .mirrors_y = code == 3 || code == 4 || code == 6 || code == 7,
          .transposes = code >= 5 && code <= 8};
}

std::vector<std::uint8_t> Orientation::apply(std::vector<std::uint8_t> rgb, Size stored) const {
  if (!mirrors_x && !mirrors_y && !transposes) return rgb;
  std::vector<std::uint8_t> upright(rgb.size());
  const size_t width = stored.width, height = stored.height;
  for (size_t y = 0; y < height; ++y) {
    for (size_t x = 0; x < width; ++x) {
      const size_t from = (mirrors_y ? height - 1 - y : y) * width + (mirrors_x ? width - 1 - x : x);
      std::copy_n(&rgb[3 * from], 3, &upright[3 * (transposes ? x * height + y : y * width + x)]);
    }
  }
  return upright;
}

}  // namespace qwick::image
