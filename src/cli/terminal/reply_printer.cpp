#include "cli/terminal/reply_printer.h"

#include <utility>

#include "base/log.h"
#include "cli/terminal/console.h"

#include "base/fmt.h"

namespace qwick::cli {
namespace {

double per_second(std::ptrdiff_t tokens, double seconds) {
  return tokens > 0 && seconds > 0 ? static_cast<double>(tokens) / seconds : 0;
}

}  // namespace

CountedReply print_reply(GenerateOptions options, const std::function<CountedReply(const GenerateOptions&)>& generate) {
  bool is_thinking = false;
  const auto end_thoughts = [&] {
    if (std::exchange(is_thinking, false)) standard_error().write("\n\n");
  };
  options.on_delta = [&](const Delta& delta) {
    if (!delta.reasoning.empty()) {
      is_thinking = true;
      standard_error().write_dimmed(delta.reasoning);
    }
    if (!delta.text.empty()) {
      end_thoughts();
      standard_output().write_untrusted(delta.text);
    }
  };
  CountedReply reply = generate(options);
  end_thoughts();
  standard_output().write("\n");
  if (reply.finish_reason == FinishReason::kLength) {
    const bool as_asked = options.max_tokens == reply.reply_tokens;
    const bool is_remote = reply.token_ids.empty();
    log_notice(as_asked    ? "the reply was cut off at --max-tokens"
               : is_remote ? "the reply was cut off at a limit; --max-tokens may raise it"
                           : "the reply was cut off: the context is full");
  }
  return reply;
}

double prefill_speed(const CountedReply& reply) {
  return per_second(reply.prompt_tokens - reply.timings.cached_tokens,
                    reply.timings.prefill_seconds - reply.timings.vision_seconds);
}

// The first token comes out of the prefill.
double decode_speed(const CountedReply& reply) {
  return per_second(reply.reply_tokens - 1, reply.timings.decode_seconds);
}

double vision_speed(const CountedReply& reply) {
  return per_second(static_cast<std::ptrdiff_t>(reply.timings.encoded_pixels), reply.timings.vision_seconds) / 1e6;
}

std::string describe_speed(const CountedReply& reply) {
  const DraftCounts& drafts = reply.drafts;
  const Timings& timings = reply.timings;
  const std::string vision = fmt::format("vision: {:.2f} MP in {:.2f} s, {:.2f} MP/s; ", timings.encoded_pixels / 1e6,
                                         timings.vision_seconds, vision_speed(reply));
  return fmt::format("{}prefill: {} tokens ({} cached), {:.1f} tokens/s; decode: {} tokens, {:.1f} tokens/s{}",
                     timings.encoded_pixels > 0 ? vision : "", reply.prompt_tokens, reply.timings.cached_tokens,
                     prefill_speed(reply), reply.reply_tokens, decode_speed(reply),
                     drafts.made > 0 ? fmt::format("; drafts: {} of {} accepted", drafts.accepted, drafts.made) : "");
}

nlohmann::ordered_json to_json(const DraftCounts& drafts) {
  return {{"made", drafts.made}, {"accepted", drafts.accepted}, {"rounds", drafts.rounds}};
}

}  // namespace qwick::cli
