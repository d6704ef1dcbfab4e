#pragma once

#include <memory>
#include <optional>

#include "formats/model_file/model_file.h"
#include "ops/backend.h"
#include "ops/picture_encoder.h"

namespace qwick {

// The vision tower of Qwen3-VL and Qwen3.5, with its mergers. It runs on a sibling of the decoder's back end, and takes
// no memory until the first picture. The file and the back end must outlive it.
class VisionTower final : public PictureEncoder {
 public:
  VisionTower(const ModelFile& file, Backend& backend, int max_tokens);
  ~VisionTower() override;

  // Returns an upper estimate of the memory that the tower takes beside its weights.
  static std::uint64_t working_bytes(const ModelConfig& model, const Capabilities& device, int max_tokens);

  bool has_begun(const Pixels& picture) const override { return digest_ == picture.digest; }
  bool has_finished(const Pixels& picture) const override;
  void advance(const Pixels& picture) override;
  Batch::Injection injection(int token) const override;

 private:
  class Network;

  int chunks_of(const Pixels& picture) const;

  const ModelFile& file_;
  Backend& backend_;
  int max_tokens_;
  int chunk_rows_;
  std::unique_ptr<Network> network_;
  std::optional<Pixels::Digest> digest_;
  int pieces_done_ = 0;
};

}  // namespace qwick
