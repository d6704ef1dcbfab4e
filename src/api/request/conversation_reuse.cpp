#include "api/request/conversation_reuse.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/prefix.h"
#include "engine/snapshot_plan.h"

namespace qwick {

void plan_reuse(Request& request, const ChatTemplate& chat, std::span<const Message> messages,
                const TemplateOptions& options) {
  const std::span<const Token> prompt = request.prompt;
  const size_t after_system = std::ranges::find_if_not(messages, is_system) - messages.begin();
  size_t last_question = messages.size() - 1;
  while (last_question > after_system && messages[last_question].role != "user") --last_question;

  std::vector<int> points;
  for (const size_t turn : std::set{after_system, last_question}) {
    const int length = common_length(prompt, chat.start_of_next_turn(messages.first(turn), options));
    if (length >= kFewestTokensWorthSharing) points.push_back(length);
  }
  if (!request.pictures.empty()) points.push_back(request.pictures.back().end());
  const int stable = chat.count_stable_tokens(messages, options, prompt);
  points.push_back(stable);
  if (options.tools) points.push_back(chat.count_stable_tokens_after_call(messages, options, prompt));
  request.branch_points = std::move(points);
  // The last token alone is in doubt under any template, since a reply could merge with it.
  const bool is_rewritten = stable > 0 && stable + 1 < std::ssize(prompt);
  // With tools, the reply may be a call, and the template keeps such a reply unchanged in the next turn.
  if (is_rewritten && messages.back().role == "user" && !options.tools) request.lasting_tokens = stable;
}

std::function<void(const Reply&)> plan_read_ahead(Engine& engine, const ChatTemplate& chat,
                                                  std::span<const Message> messages, TemplateOptions options,
                                                  const Request& request, int context) {
  // A read-ahead may wait for a long time and needs only the pictures' sizes and digests, so their pixels are dropped.
  std::vector<PlacedPicture> pictures = request.pictures;
  for (PlacedPicture& picture : pictures) {
    const Pixels& pixels = *picture.pixels;
    picture.pixels = std::make_shared<const Pixels>(Pixels{pixels.width, pixels.height, pixels.digest});
  }
  return [&engine, &chat, history = std::vector(messages.begin(), messages.end()), options = std::move(options),
          pictures = std::move(pictures), scope = request.scope, context](const Reply& reply) mutable {
    if (reply.finish_reason == FinishReason::kCancelled && reply.text.empty()) return;
    history.push_back(
        {.role = "assistant", .content = reply.text, .reasoning = reply.reasoning, .tool_calls = reply.tool_calls});
    ReadAhead read_ahead = {.tokens = chat.start_of_next_turn(history, options),
                            .superseded = reply.prompt_token_ids,
                            .pictures = pictures,
                            .scope = scope};
    if (read_ahead.tokens.empty() || std::ssize(read_ahead.tokens) >= context) return;
    // The pictures' positions no longer hold if the next turn drops thoughts that stood before a picture.
    if (!pictures.empty() && common_length(read_ahead.tokens, reply.prompt_token_ids) < pictures.back().end()) return;
    read_ahead.superseded.insert(read_ahead.superseded.end(), reply.token_ids.begin(), reply.token_ids.end());
    engine.submit(std::move(read_ahead));
  };
}

}  // namespace qwick
