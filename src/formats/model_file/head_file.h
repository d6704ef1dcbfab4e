#pragma once

#include <filesystem>
#include <memory>

#include "base/os/mapped_file.h"
#include "formats/model_file/model_file.h"
#include "quant/coarse_matrix.h"

namespace qwick {

// The coarse copy of a model's output head, kept beside the converted model. It can be made again, so a file that is
// damaged, or of another model or version, counts as absent.
class HeadFile {
 public:
  static std::filesystem::path path_beside(std::filesystem::path converted) {
    return converted.replace_extension(".head");
  }
  // Reads the whole file to check it. Returns null if the file is absent, or counts as absent.
  static std::unique_ptr<HeadFile> open(const std::filesystem::path& path, const ModelFile& model);
  // These two throw if the file cannot be written.
  static void check_room(const std::filesystem::path& path, const ModelFile& model);
  static void write(const std::filesystem::path& path, const ModelFile& model, const CoarseMatrix& copy);

  // The view lasts as long as this object.
  const CoarseMatrix& copy() const { return copy_; }
  // Throws if something has written to the file since it was opened, as ModelFile::require_unchanged() does.
  void require_unchanged() const;

 private:
  explicit HeadFile(const std::filesystem::path& path) : file_(path) {}

  MappedFile file_;
  CoarseMatrix copy_;
};

}  // namespace qwick
