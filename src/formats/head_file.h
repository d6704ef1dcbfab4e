#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "base/mapping.h"
#include "quant/coarse_matrix.h"
#include "quant/packed_matrix.h"

namespace qwick {

// What the two-stage head found of the full head's results.
struct HeadRecall {
  std::uint32_t positions = 0;  // 0: it has not been tested
  std::uint32_t top_tokens = 0;
  float top_mass = 0;  // the mean share of the best tokens' probability
};

// The coarse copy of a model's output head and its recall, kept beside the converted model. Both can be made again, so
// a file that is damaged, or of another head or version, counts as absent.
class HeadFile {
 public:
  static std::filesystem::path path_beside(std::filesystem::path converted) {
    return converted.replace_extension(".head");
  }
  static std::optional<HeadFile> open(const std::filesystem::path& path, const PackedMatrix& head);
  // These two throw if the file cannot be written.
  static void check_room(const std::filesystem::path& path, const PackedMatrix& head);
  static void write(const std::filesystem::path& path, const PackedMatrix& head, const CoarseMatrix& copy,
                    const HeadRecall& recall);

  const HeadRecall& recall() const { return recall_; }
  // It reads all of it, to check it. The view lasts as long as this object.
  std::optional<CoarseMatrix> read_copy() const;

 private:
  Mapping mapping_;
  HeadRecall recall_;
  CoarseMatrix copy_;
  std::uint64_t copy_checksum_ = 0;
};

}  // namespace qwick
