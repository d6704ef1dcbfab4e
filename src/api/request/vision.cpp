#include "api/request/vision.h"

#include <algorithm>
#include <utility>

#include "api/load/cache_identity.h"
#include "base/error.h"
#include "image/read_pixels.h"

namespace qwick {
namespace {

// The tower's attention grows with the square of the area. At this size it is half of a CPU's time.
constexpr int kCpuPixels = 1 << 20;
constexpr int kCardPixels = 1 << 22;

std::string why_no_tower(const ModelFile& file) {
  if (!can_have_tower(file.config())) return "it reads only text; Qwen3.5, Qwen3.6 and Qwen3-VL take them";
  if (file.weights_label() == "gguf")
    return "it has no vision tower; put its mmproj file beside the GGUF (as mmproj-MODEL-F16.gguf if the folder holds "
           "other models), or pull the model again";
  if (file.weights_label() == "mnn") return "it has no vision tower; put visual.mnn in its folder, or pull it again";
  return "these files have no vision tower that qwick can read; pull or convert the original model";
}

// For progressive JPEG, interlaced PNG and WebP, which are decoded whole.
std::uint64_t choose_held_bytes(const ModelOptions& options, const Backend& backend) {
  const bool is_given = options.memory_bytes > 0 && !has_own_memory(backend);
  return std::min<std::uint64_t>((is_given ? options.memory_bytes : available_memory().value) / 16, 512 << 20);
}

}  // namespace

MemoryPlan Vision::set_up(const ModelOptions& options, const ModelFile& file, Backend& backend,
                          const Planner& plan_with) {
  const MemoryPlan for_text = plan_with(0);
  if (options.max_pixels == 0 || !file.config().vision) {
    why_none_ = options.max_pixels == 0 ? "it was loaded with pictures switched off" : why_no_tower(file);
    return for_text;
  }
  const VisionConfig& config = *file.config().vision;
  const bool is_on_card = has_own_memory(backend);
  const int usual_pixels = std::min(config.max_pixels, is_on_card ? kCardPixels : kCpuPixels);
  const int tokens = options.max_pixels ? std::min(*options.max_pixels / kTokenPixels, for_text.context)
                                        : std::clamp(for_text.context / 2, 1, usual_pixels / kTokenPixels);
  max_held_bytes_ = choose_held_bytes(options, backend);
  const std::uint64_t decoding_bytes = max_held_bytes_ + std::uint64_t{2} * 3 * kTokenPixels * tokens;
  const std::uint64_t bytes = VisionTower::bytes_for(file, backend, tokens) + (is_on_card ? 0 : decoding_bytes);

  std::optional<MemoryPlan> plan;
  try {
    plan = plan_with(bytes);
  } catch (const Error&) {
    if (options.max_pixels) throw;
  }
  if (!plan || (!options.max_pixels && plan->context < std::min(kContextBeforeExtras, for_text.context))) {
    why_none_ = fmt::format(
        "the memory budget has no room for the {} that they need; allow more memory, or give --max-pixels to "
        "shorten the context for them",
        format_bytes(bytes));
    return for_text;
  }
  tower_.emplace(file, backend, tokens);
  min_pixels_ = config.min_pixels;
  max_pixels_ = tokens * kTokenPixels;
  return *plan;
}

void Vision::require_tower() const {
  if (!tower_) fail(ErrorKind::kUnsupported, "this model takes no pictures: {}", why_none_);
}

Picture Vision::read(std::string_view file, const PictureOptions& options) const {
  require_tower();
  const image::Size size = {options.width, options.height};
  const bool has_size = size != image::Size{};
  if (has_size && (std::min(size.width, size.height) < 1 ||
                   std::cmp_greater(std::max(size.width, size.height), image::kMaxFileSide))) {
    fail(ErrorKind::kInvalidArgument, "a picture's height and width are {} and {}, and must be from 1 to {}",
         size.height, size.width, image::kMaxFileSide);
  }
  const std::lock_guard lock(decoding_);
  const auto pixels = std::make_shared<Pixels>(
      image::read_pixels(file, {.min_pixels = min_pixels_,
                                .max_pixels = std::clamp(options.max_pixels, kTokenPixels, max_pixels_),
                                .size = has_size ? std::optional(size) : std::nullopt,
                                .max_held_bytes = max_held_bytes_,
                                .on_progress = options.on_progress}));
  // The tower keeps its last result by digest, and the time that this saves would tell another salt's client.
  const CacheScope scope = cache_scope(options.cache_salt);
  pixels->digest[0] ^= static_cast<std::uint32_t>(scope);
  pixels->digest[1] ^= static_cast<std::uint32_t>(scope >> 32);
  return {.pixels = pixels, .width = pixels->width, .height = pixels->height};
}

void Vision::check(std::span<const Message> messages) const {
  for (const Message& message : messages) {
    for (const Picture& picture : message.pictures) {
      require_tower();
      if (!picture.pixels || picture.pixels->tokens() * kTokenPixels <= max_pixels_) continue;
      fail(ErrorKind::kInvalidArgument,
           "a picture is {}x{}, and this model takes {} pixels; have it read the file itself", picture.pixels->width,
           picture.pixels->height, max_pixels_);
    }
  }
}

}  // namespace qwick
