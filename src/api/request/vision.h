#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "cache/memory_plan.h"
#include "models/vision_tower.h"
#include "qwick/model.h"

namespace qwick {

// Whether a model takes pictures, how large, and with what memory.
class Vision {
 public:
  using Planner = std::function<MemoryPlan(std::uint64_t extra_bytes)>;

  // Returns the plan to use. Unless the options ask for pictures, they get room only if a fair context is left.
  MemoryPlan set_up(const ModelOptions& options, const ModelFile& file, Backend& backend, const Planner& plan_with);

  int max_pixels() const { return max_pixels_; }
  PictureEncoder* encoder() { return tower_ ? &*tower_ : nullptr; }

  void require_tower() const;
  Picture read(std::string_view file, const PictureOptions& options) const;
  // Their pictures may have been read by another model.
  void check(std::span<const Message> messages) const;

 private:
  std::optional<VisionTower> tower_;
  std::string why_none_;
  int min_pixels_ = 0, max_pixels_ = 0;
  std::uint64_t max_held_bytes_ = 0;
  mutable std::mutex decoding_;  // the plan has room for one
};

}  // namespace qwick
