#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>
#include <utility>

#include "base/os/mapping.h"
#include "image/decoders.h"

namespace qwick::image {

// Only the first frame of an animation is decoded.
void decode_webp(std::string_view file, RowSink& sink) {
  constexpr int kLossless = 2;
  const WebPData data = {reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> parts(WebPDemux(&data), WebPDemuxDelete);
  WebPIterator frame;
  WebPBitstreamFeatures features;
  if (!parts || WebPDemuxGetFrame(parts.get(), 1, &frame) == 0 ||
      WebPGetFeatures(frame.fragment.bytes, frame.fragment.size, &features) != VP8_STATUS_OK) {
    fail_to_decode("WebP", "it is cut short or damaged");
  }
  Orientation orientation;
  if (WebPChunkIterator exif; WebPDemuxGetChunk(parts.get(), "EXIF", 1, &exif) != 0) {
    orientation = Orientation::from_exif({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  }
  // Encoders crop a frame to what is not transparent.
  const size_t width = WebPDemuxGetI(parts.get(), WEBP_FF_CANVAS_WIDTH),
               height = WebPDemuxGetI(parts.get(), WEBP_FF_CANVAS_HEIGHT);
  const bool has_alpha =
      frame.has_alpha != 0 || std::cmp_less(frame.width, width) || std::cmp_less(frame.height, height);
  // The last value is the bits held for each pixel. Beside the output, libwebp keeps a plane of alpha, and four bytes a
  // pixel for lossless data, which alpha always is.
  sink.begin({width, height, orientation, has_alpha ? 72 : features.format == kLossless ? 56 : 24});

  const size_t pixel_bytes = has_alpha ? 4 : 3, row_bytes = width * pixel_bytes;
  const size_t corner = frame.y_offset * row_bytes + frame.x_offset * pixel_bytes;
  const Mapping rows = Mapping::zeroed(row_bytes * height);
  const auto decode = has_alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (corner >= rows.size() || decode(frame.fragment.bytes, frame.fragment.size, rows.as<std::uint8_t>() + corner,
                                      rows.size() - corner, static_cast<int>(row_bytes)) == nullptr) {
    fail_to_decode("WebP", "its pixels are damaged");
  }
  for (size_t y = 0; y < height; ++y) sink.take_row({rows.as<std::uint8_t>() + y * row_bytes, row_bytes});
}

}  // namespace qwick::image
