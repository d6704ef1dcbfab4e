#pragma once

#include <filesystem>
#include <vector>

#include "base/os/file.h"
#include "qwick/model.h"

namespace qwick::test {

inline Picture picture_in(const Model& model, const std::filesystem::path& path, size_t offset = 0,
                          const PictureOptions& options = {}) {
  Picture picture = model.read_picture(read_file(path, 1 << 20), options);
  picture.offset = offset;
  return picture;
}

// The one that tests/generators/picture_logits.py asks transformers, and how many tokens at its end are scored.
inline constexpr int kScoredTokens = 16;
inline std::vector<Message> picture_question(const Model& model, const std::filesystem::path& one,
                                             const std::filesystem::path& another) {
  const std::string first = "Here is one: ", second = first + " and another: ";
  return {{.role = "user",
           .content = second + " How do the two pictures differ from each other?",
           .pictures = {picture_in(model, one, first.size()), picture_in(model, another, second.size())}}};
}

}  // namespace qwick::test
