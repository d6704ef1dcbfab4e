#pragma once

#include <span>

#include "api/request/generation.h"
#include "api/request/grammars.h"
#include "api/request/sampling_defaults.h"
#include "chat/answer_constraint.h"
#include "chat/chat_template.h"
#include "formats/model/chat_settings.h"

namespace qwick {

// What the options give a chat's template. Throws if they are bad.
TemplateOptions template_options(const GenerateOptions& options);

// Turns a prompt and its options into a request for the engine and a parser for the reply.
class ReplyPlanner {
 public:
  // All arguments must outlive this object.
  ReplyPlanner(const ModelInfo& info, const ModelConfig& config, const ChatSettings& settings,
               const Tokenizer& tokenizer, const ChatTemplate& chat_template);

  ReplyPlan plan_completion(Prompt prompt, const GenerateOptions& options);
  ReplyPlan plan_chat(Prompt prompt, const TemplateOptions& rendering, const GenerateOptions& options);

 private:
  bool thinks(std::optional<bool> asked) const { return info_.can_think && asked.value_or(info_.thinks_by_default); }
  ReplyPlan plan_tokens(Prompt prompt, ReplyParser parser, const SamplingSettings& defaults,
                        const GenerateOptions& options) const;
  std::optional<int> thinking_budget(const TemplateOptions& rendering, const GenerateOptions& options) const;
  void constrain(ReplyPlan& plan, const AnswerRules& rules, AnswerConstraint::Thoughts thoughts,
                 const GenerateOptions& options);

  const ModelInfo& info_;
  const ChatSettings& settings_;
  const Tokenizer& tokenizer_;
  const ChatTemplate& chat_template_;
  SamplingDefaults sampling_;
  Grammars grammars_;
};

}  // namespace qwick
