#include "cli/conversation/user_message.h"

#include "base/error.h"
#include "base/log.h"
#include "base/os/file.h"
#include "base/os/places.h"
#include "base/strings/strings.h"
#include "cli/conversation/picture_tags.h"
#include "cli/terminal/text_input.h"
#include "qwick/download.h"

namespace qwick::cli {
namespace {

void add_picture(const Assistant& assistant, Turn& turn, const PictureTag& tag, const std::atomic<bool>* cancel) {
  const auto poll = [cancel](auto... /*progress*/) {
    if (cancel != nullptr && *cancel) fail(ErrorKind::kInvalidArgument, "stopped");
  };
  const DownloadOptions limits = {.on_progress = poll};
  try {
    std::string file =
        is_web_url(tag.source) ? download(tag.source, limits) : read_file(typed_path(tag.source), limits.max_bytes);
    assistant.add_picture(turn, std::move(file), {.height = tag.height, .width = tag.width, .on_progress = poll});
    turn.message.pictures.back().offset = tag.offset;
  } catch (const Error& error) {
    fail(error.kind(), "<img>{}</img>: {}", tag.source, error.what());
  }
}

}  // namespace

std::filesystem::path typed_path(std::string_view typed) {
  constexpr std::string_view kScheme = "file://";
  const std::string_view source = without_quotes(typed);
  return source.starts_with(kScheme) ? path_in_file_url(source.substr(kScheme.size())) : with_home_expanded(source);
}

Turn after_document(const std::string& document, Turn turn) {
  turn.message.content.insert(0, document);
  for (Picture& picture : turn.message.pictures) picture.offset += document.size();
  return turn;
}

Turn system_message(std::string_view option) {
  if (has_picture_tag(option)) log_notice("a system message takes no pictures, so its <img> tags stay text");
  return {{.role = "system", .content = decode_text(option, {"--system"})}};
}

Turn user_message(const Assistant& assistant, std::string_view text, const std::atomic<bool>* cancel) {
  const TaggedText tagged = find_picture_tags(text);
  if (!tagged.tags.empty()) assistant.require_pictures();
  if (has_picture_tag(tagged.text)) log_notice("a tag that is not written as <img>FILE</img> stays text");
  Turn turn = {{.role = "user", .content = tagged.text}};
  for (const PictureTag& tag : tagged.tags) add_picture(assistant, turn, tag, cancel);
  return turn;
}

}  // namespace qwick::cli
