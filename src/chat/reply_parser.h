#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/stop_strings.h"
#include "chat/think_tags.h"
#include "chat/tools/call_parser.h"
#include "chat/tools/drafted_calls.h"
#include "qwick/types.h"
#include "text/detokenizer.h"
#include "text/tokenizer.h"

namespace qwick {

// Splits generated tokens into thoughts, an answer and tool calls, as they come. An unstreamed reply is the deltas
// joined.
class ReplyParser {
 public:
  enum class Mode {
    kRaw,               // everything is the answer, tags included
    kChat,              // the reply may begin with a think block
    kChatInThoughts,    // the prompt has opened one
    kChatInMidThought,  // and has begun to fill it, so whitespace at the start of the reply counts
  };

  struct Options {
    std::vector<std::string> stop_strings;  // end the answer, not the thoughts
    bool include_stop_string = false;
    int min_tokens = 0;  // in which no stop string counts
    SpecialTokens special_tokens = SpecialTokens::kHide;
    std::optional<CallParser::Options> calls;
    bool takes_calls_from_thoughts = false;
    bool inlines_thoughts = false;            // as kRaw would, but with calls still told from drafts
    size_t most_padding = std::string::npos;  // after the thoughts; more is part of the answer
  };

  // The tokenizer must outlive this object.
  ReplyParser(const Tokenizer& tokenizer, Mode mode, Options options);

  Delta push(Token token);
  // For when the model is interrupted, so that the character was not its mistake.
  void drop_unfinished_character() { detokenizer_.finish(); }
  // Whatever was held back. Call it once, however the reply ended. If it was cut off, an unfinished character was
  // not the model's mistake, and is left out.
  Delta finish(bool cut_off);
  // Whether a stop string has been met, or the only call has been made. Further tokens then add nothing.
  bool stopped() const { return stops_.stopped() || (calls_ && calls_->stopped()); }
  const std::string& stop_string() const { return stops_.met(); }

 private:
  enum class State { kUndecided, kBeforeThoughts, kThoughts, kBeforeAnswer, kAnswer };

  Delta take_text(std::string_view text);
  Delta pass_answer(std::string_view text);
  Delta apply_stops(Delta delta);
  Delta settle_drafts(bool cut_off);
  Delta present(Delta delta, bool is_last);

  Detokenizer detokenizer_;
  StopStrings stops_;
  std::optional<ThinkTags> tags_;
  State state_;
  std::optional<CallParser> calls_;
  std::optional<DraftedCalls> drafts_;
  bool inlines_thoughts_;
  std::string_view opening_tag_, closing_tag_;  // that inline thoughts are still owed
  size_t padding_to_drop_;
  int min_tokens_;
  int tokens_ = 0;
  std::string padding_;  // whitespace that is dropped if a tag comes next
};

}  // namespace qwick
