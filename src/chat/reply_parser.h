#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/stop_strings.h"
#include "chat/think_tags.h"
#include "qwick/types.h"
#include "text/detokenizer.h"
#include "text/tokenizer.h"

namespace qwick {

// Splits generated tokens into thoughts and an answer, as they come. An unstreamed reply is the deltas joined.
class ReplyParser {
 public:
  enum class Mode {
    kRaw,             // everything is the answer, tags included
    kChat,            // the reply may begin with a think block
    kChatInThoughts,  // the prompt has opened one
  };

  struct Options {
    std::vector<std::string> stop_strings;  // end the answer, not the thoughts
    bool include_stop_string = false;
    int min_tokens = 0;  // in which no stop string counts
    SpecialTokens special_tokens = SpecialTokens::kHide;
  };

  // The tokenizer must outlive this object.
  ReplyParser(const Tokenizer& tokenizer, Mode mode, Options options);

  Delta push(Token token);
  // For when the model is interrupted, so that the character was not its mistake.
  void drop_unfinished_character() { detokenizer_.finish(); }
  // Whatever was held back. Call it once, however the reply ended. If it was cut off, an unfinished character was
  // not the model's mistake, and is left out.
  Delta finish(bool cut_off);
  // Whether a stop string has been met. Further tokens then add nothing.
  bool stopped() const { return stops_.stopped(); }

 private:
  enum class State { kUndecided, kBeforeThoughts, kThoughts, kBeforeAnswer, kAnswer };

  Delta take_text(std::string_view text);
  std::string pass_answer(std::string_view text);

  Detokenizer detokenizer_;
  StopStrings stops_;
  std::optional<ThinkTags> tags_;
  State state_;
  int min_tokens_;
  int tokens_ = 0;
  std::string padding_;  // whitespace that is dropped if a tag comes next
};

}  // namespace qwick
