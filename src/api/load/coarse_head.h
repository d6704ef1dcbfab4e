#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/machine/machine.h"
#include "formats/model_file/head_file.h"
#include "models/decoder.h"
#include "quant/coarse_builder.h"

namespace qwick {

// The coarse copy of a model's output head, which the MTP head drafts with and the two-stage head starts from. It comes
// from the store, or is made and left there for later processes.
class CoarseHead {
 public:
  enum class Need {
    kNone,
    kIfItLasts,  // Making it at every start would cost more than it saves.
    kAlways,
  };

  // Whether drafts gain from it. A small vocabulary's head costs little anyway.
  static bool speeds_up_drafts(const ModelFile& file);

  // Finds the copy, but does not make it yet, so that the memory plan can still refuse it.
  CoarseHead(const ModelFile& file, const std::filesystem::path& converted, Need need);

  std::uint64_t bytes() const;
  // Null if it is not needed. The first call may take some seconds.
  const CoarseMatrix* obtain(const ThreadChoice& threads);
  void require_unchanged() const;

 private:
  void build(const ThreadChoice& threads);

  const ModelFile& model_;
  std::filesystem::path path_;
  std::unique_ptr<HeadFile> file_;
  bool must_build_ = false;
  std::optional<CoarseBuilder> built_;
};

}  // namespace qwick
