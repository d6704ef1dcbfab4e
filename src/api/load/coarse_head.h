#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/machine/machine.h"
#include "formats/model_file/head_file.h"
#include "quant/coarse_builder.h"

namespace qwick {

// The coarse copy of a model's output head, which the MTP head drafts with and the two-stage head starts from.
class CoarseHead {
 public:
  // Whether the store has a copy beside that conversion, or room for one.
  static bool can_be_kept(const ModelFile& model, const std::filesystem::path& converted);

  // Opens the store's copy. If there is none, it takes some seconds to make one, and leaves that for later processes.
  CoarseHead(const ModelFile& model, const std::filesystem::path& converted, const ThreadChoice& threads);

  const CoarseMatrix& matrix() const { return file_ ? file_->copy() : built_->result(); }
  void require_unchanged() const;

 private:
  std::unique_ptr<HeadFile> file_;
  std::optional<CoarseBuilder> built_;
};

}  // namespace qwick
