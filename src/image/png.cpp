#include <png.h>

#include <algorithm>
#include <csetjmp>
#include <new>
#include <string>

#include "base/os/mapping.h"
#include "image/decoders.h"

namespace qwick::image {
namespace {

// The eXIf chunk may follow the pixels, where libpng would find it too late.
std::string_view find_exif(std::string_view file) {
  constexpr size_t kSignatureBytes = 8, kHeadBytes = 8, kChecksumBytes = 4;
  for (std::uint64_t at = kSignatureBytes; at + kHeadBytes <= file.size();) {
    const std::uint64_t size = png_get_uint_32(reinterpret_cast<png_const_bytep>(&file[at]));
    if (file.substr(at + 4, 4) == "eXIf") return file.substr(at + kHeadBytes, size);
    at += kHeadBytes + size + kChecksumBytes;
  }
  return {};
}

class PngReader {
 public:
  explicit PngReader(std::string_view file) : unread_(file) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  void read(RowSink& sink) {
    if (info_ == nullptr) throw std::bad_alloc();
    const Orientation orientation = Orientation::from_exif(find_exif(unread_));
    int passes = 1;
    call([&] {
      png_set_read_fn(png_, this, take_bytes);
      // The sink has its own limits, and its errors name them.
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Text and colour profiles are of no use, and may unpack to far more than the file.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_gray_to_rgb(png_);
      passes = png_set_interlace_handling(png_);
    });
    const size_t height = png_get_image_height(png_, info_);
    sink.begin({png_get_image_width(png_, info_), height, orientation, passes > 1 ? 32 : 0});
    call([&] { png_read_update_info(png_, info_); });

    const size_t row_bytes = png_get_rowbytes(png_, info_), held_rows = passes > 1 ? height : 1;
    const Mapping rows = Mapping::zeroed(row_bytes * held_rows);
    for (int pass = 1; pass <= passes; ++pass) {
      for (size_t y = 0; y < height; ++y) {
        std::uint8_t* row = rows.as<std::uint8_t>() + y % held_rows * row_bytes;
        call([&] { png_read_row(png_, row, nullptr); });
        pass == passes ? sink.take_row({row, row_bytes}) : sink.tick();
      }
    }
  }

 private:
  [[noreturn]] static void give_up(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }

  static void take_bytes(png_structp png, png_bytep out, size_t count) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "it is cut short");
    std::copy_n(unread.begin(), count, out);
    unread.remove_prefix(count);
  }

  // libpng reports errors by longjmp, which skips destructors, so `work` must own no resources.
  template <class Work>
  void call(const Work& work) {
    if (setjmp(png_jmpbuf(png_)) != 0) fail_to_decode("PNG", message_);
    work();
  }

  std::string_view unread_;
  std::string message_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up, [](png_structp, png_const_charp) {});
  png_infop info_ = png_create_info_struct(png_);
};

}  // namespace

void decode_png(std::string_view file, RowSink& sink) { PngReader(file).read(sink); }

}  // namespace qwick::image
