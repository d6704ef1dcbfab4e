// clang-format off: each needs the one before it.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <csetjmp>
#include <vector>

#include "image/decoders.h"

namespace qwick::image {
namespace {

class JpegReader {
 public:
  JpegReader() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = give_up;
    // Most warnings are harmless, but after these two the rest of the picture would be grey or blurred.
    errors_.emit_message = [](j_common_ptr info, int /*level*/) {
      const bool lacks_scans = info->err->msg_code == JWRN_JPEG_EOF && reader_of(info).info_.buffered_image;
      if (lacks_scans || info->err->msg_code == JWRN_HIT_MARKER) give_up(info);
    };
    call([&] { jpeg_create_decompress(&info_); });
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info_); }

  void read(std::string_view file, RowSink& sink) {
    call([&] {
      jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
      jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&info_, TRUE);
      info_.buffered_image = jpeg_has_multiple_scans(&info_);
    });
    sink.begin({info_.image_width, info_.image_height, orientation(), info_.buffered_image ? coefficient_bits() : 0});
    const bool is_cmyk = info_.out_color_space == JCS_CMYK;
    if (!is_cmyk) info_.out_color_space = JCS_RGB;
    call([&] { jpeg_start_decompress(&info_); });
    if (info_.buffered_image) read_all_scans(sink);

    const size_t width = info_.output_width;
    std::vector<std::uint8_t> row(width * info_.output_components);
    while (info_.output_scanline < info_.output_height) {
      std::uint8_t* rows = row.data();
      call([&] { jpeg_read_scanlines(&info_, &rows, 1); });
      // CMYK values are stored inverted, a convention that Photoshop began.
      for (size_t i = 0; is_cmyk && i < 3 * width; ++i) row[i] = (row[i + i / 3] * row[i / 3 * 4 + 3] + 127) / 255;
      sink.take_row(std::span(row).first(3 * width));
    }
  }

 private:
  static JpegReader& reader_of(j_common_ptr info) { return *static_cast<JpegReader*>(info->client_data); }

  [[noreturn]] static void give_up(j_common_ptr info) {
    JpegReader& reader = reader_of(info);
    info->err->format_message(info, reader.message_.data());
    std::longjmp(reader.failure_, 1);
  }

  // libjpeg reports errors by longjmp, which skips destructors, so `work` must own no resources.
  template <class Work>
  void call(const Work& work) {
    if (setjmp(failure_) != 0) fail_to_decode("JPEG", message_.data());
    work();
  }

  Orientation orientation() const {
    for (jpeg_saved_marker_ptr marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view block(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (block.starts_with(kExifPrefix)) return Orientation::from_exif(block);
    }
    return {};
  }

  int coefficient_bits() const {
    int samples = 0;
    for (const jpeg_component_info& channel : std::span(info_.comp_info, info_.num_components)) {
      samples += channel.h_samp_factor * channel.v_samp_factor;
    }
    return 1 + 16 * samples / (info_.max_h_samp_factor * info_.max_v_samp_factor);
  }

  // The number of scans is limited, because each goes over the whole picture and can be only a few bytes long. Encoders
  // write about ten.
  void read_all_scans(RowSink& sink) {
    constexpr int kMaxScans = 100;
    while (!jpeg_input_complete(&info_)) {
      if (info_.input_scan_number > kMaxScans) fail_to_decode("JPEG", fmt::format("it has over {} scans", kMaxScans));
      call([&] { jpeg_consume_input(&info_); });
      sink.tick();
    }
    call([&] { jpeg_start_output(&info_, info_.input_scan_number); });
  }

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf failure_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

}  // namespace

void decode_jpeg(std::string_view file, RowSink& sink) { JpegReader().read(file, sink); }

}  // namespace qwick::image
