#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "qwick/error.h"
#include "qwick/types.h"
#include "text/marked_text.h"
#include "text/tokenizer.h"

namespace qwick {

namespace jinja {
class Template;
}

struct Prompt {
  std::vector<Token> tokens;
  // How many leading tokens the next turn's prompt will share with this one, whatever the reply. Templates rewrite
  // past turns, so it is often less than all: this is where to save recurrent state.
  int stable_tokens = 0;
  bool starts_in_thoughts = false;  // the prompt opens a think block, so the model writes only the closing tag
};

// Turns a conversation into a prompt, through a model's own template. Any number of threads may share one.
class ChatTemplate {
 public:
  struct Source {
    std::string_view jinja;  // empty if the model has no template
    std::string_view bos_token, eos_token;
  };

  // A missing or unreadable template fails make_prompt and not this, since the model can still take raw prompts.
  // The tokenizer must outlive this object.
  ChatTemplate(const Source& source, const Tokenizer& tokenizer);
  ChatTemplate(ChatTemplate&&) noexcept;
  ChatTemplate& operator=(ChatTemplate&&) noexcept;
  ~ChatTemplate();

  bool can_think() const { return can_think_; }
  bool thinks_by_default() const { return thinks_by_default_; }

  // The prompt for the assistant's next turn. `think` does nothing where the template has no such switch.
  Prompt make_prompt(std::span<const Message> messages, std::optional<bool> think) const;

 private:
  MarkedText render(std::span<const Message> messages, std::optional<bool> think) const;
  int count_stable_tokens(std::span<const Message> messages, std::optional<bool> think,
                          std::span<const Token> tokens) const;
  void probe_thinking();

  const Tokenizer* tokenizer_;
  std::unique_ptr<const jinja::Template> template_;
  std::optional<Error> why_no_template_;
  std::string bos_token_, eos_token_;
  bool can_think_ = false;
  bool thinks_by_default_ = false;
};

}  // namespace qwick
