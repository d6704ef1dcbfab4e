#include "api/read_reply.h"

namespace qwick {
namespace {

using Event = TokenStream::Event;

// However the reader leaves, the engine stops working for it.
struct CancelOnExit {
  TokenStream& stream;
  ~CancelOnExit() { stream.cancel(); }
};

// Null if the caller cancelled first.
const Event* next_event(TokenStream& stream, const std::atomic<bool>* cancel) {
  constexpr std::chrono::milliseconds kCancelPoll{50};
  while (cancel == nullptr || !*cancel) {
    if (const Event* event = stream.next(kCancelPoll)) return event;
  }
  return nullptr;
}

double seconds(TokenStream::Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace

Reply read_reply(Engine& engine, Request request, ReplyParser parser, const GenerateOptions& options) {
  Reply reply = {.prompt_token_ids = request.prompt, .finish_reason = FinishReason::kCancelled};
  const auto deliver = [&](const Delta& delta) {
    reply.reasoning += delta.reasoning;
    reply.text += delta.text;
    if (options.on_delta && !(delta.reasoning.empty() && delta.text.empty())) options.on_delta(delta);
  };

  const auto start = TokenStream::Clock::now();
  const std::shared_ptr<TokenStream> stream = engine.submit(std::move(request));
  const CancelOnExit guard{*stream};
  while (const Event* event = next_event(*stream, options.cancel)) {
    const double elapsed = seconds(event->time - start);
    if (reply.token_ids.empty()) reply.timings.prefill_seconds = elapsed;
    reply.timings.decode_seconds = elapsed - reply.timings.prefill_seconds;
    reply.token_ids.push_back(event->token);
    if (event->end != Event::End::kStopToken) deliver(parser.push(event->token));
    if (event->end != Event::End::kNo || parser.stopped()) {
      reply.finish_reason = event->end == Event::End::kLength ? FinishReason::kLength : FinishReason::kStop;
      break;
    }
  }
  deliver(parser.finish(/*cut_off=*/reply.finish_reason != FinishReason::kStop));
  if (parser.stopped()) reply.finish_reason = FinishReason::kStop;
  reply.timings.cached_tokens = stream->cached_tokens();
  return reply;
}

}  // namespace qwick
