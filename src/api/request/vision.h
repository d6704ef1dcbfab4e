#pragma once

#include <mutex>
#include <string>
#include <utility>

#include "qwick/model.h"

namespace qwick {

struct PictureLimits {
  int min_pixels = 0;
  int max_pixels = 0;                // 0 if the model takes no pictures
  std::uint64_t max_held_bytes = 0;  // for a file that has to be decoded whole
  std::string why_none;
};

// Reads and checks pictures for one model.
class Vision {
 public:
  explicit Vision(PictureLimits limits) : limits_(std::move(limits)) {}

  // Throws, saying why, if the model takes no pictures.
  void require_tower() const;
  Picture read(std::string_view file, const PictureOptions& options) const;
  // The messages' pictures may have been read by another model, with other limits.
  void check(std::span<const Message> messages) const;

 private:
  PictureLimits limits_;
  mutable std::mutex decoding_;  // The memory plan has room to decode one picture at a time.
};

}  // namespace qwick
