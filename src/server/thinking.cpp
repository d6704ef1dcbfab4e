#include "server/thinking.h"

#include <algorithm>
#include <limits>

#include "base/fmt.h"

namespace qwick::server {
namespace {

constexpr int kNoLimit = std::numeric_limits<int>::max();
constexpr std::pair<std::string_view, int> kEffortBudgets[] = {
    {"minimal", 128}, {"low", 512}, {"medium", 2048}, {"high", 8192}, {"xhigh", 32768}, {"max", kNoLimit},
};

struct Thinking {
  std::optional<bool> enabled;
  std::string switch_field;  // the one that said so
  std::optional<int> budget;
};

class ThinkingReader {
 public:
  void read_switch(const Field& field) {
    if (field) set_switch(field, field.boolean());
  }

  // Anthropic's.
  void read_type(const Field& field) {
    if (!field) return;
    const std::string& type = field.string();
    if (type != "enabled" && type != "disabled" && type != "adaptive") {
      field.refuse("must be enabled, disabled or adaptive");
    }
    set_switch(field, type != "disabled");
  }

  void read_effort(const Field& field) {
    if (!field) return;
    if (field.string() == "none") return set_switch(field, false);
    const auto* effort = std::ranges::find(kEffortBudgets, field.string(), &std::pair<std::string_view, int>::first);
    if (effort == std::end(kEffortBudgets)) field.refuse("must be none, minimal, low, medium, high, xhigh or max");
    effort_budget_ = std::min(effort_budget_.value_or(kNoLimit), effort->second);
    imply_thinking(field);
  }

  // A cap on thoughts, if there are any.
  void read_budget(const Field& field) {
    if (!field) return;
    const int tokens = field.count(-1);
    result_.budget = std::min(result_.budget.value_or(kNoLimit), tokens == -1 ? kNoLimit : tokens);
  }

  // The same, from the clients for which it also asks for thoughts.
  void read_allowance(const Field& field) {
    read_budget(field);
    if (field) imply_thinking(field);
  }

  // A switch beats what an effort implies, and so does a number of tokens.
  Thinking result() {
    if (!result_.budget) result_.budget = effort_budget_;
    if (!result_.enabled && !result_.switch_field.empty()) result_.enabled = true;
    return result_;
  }

 private:
  void set_switch(const Field& field, bool enabled) {
    if (result_.enabled == !enabled) field.refuse(fmt::format("contradicts {}", result_.switch_field));
    result_.enabled = enabled;
    result_.switch_field = field.path();
  }

  void imply_thinking(const Field& field) {
    if (!result_.enabled) result_.switch_field = field.path();
  }

  Thinking result_;
  std::optional<int> effort_budget_;
};

Thinking read_fields(const Field& body) {
  ThinkingReader reader;
  reader.read_switch(body["enable_thinking"]);
  reader.read_effort(body["reasoning_effort"]);
  reader.read_budget(body["thinking_token_budget"]);
  reader.read_budget(body["thinking_budget"]);

  const Field variables = body["chat_template_kwargs"];
  reader.read_switch(variables["enable_thinking"]);
  reader.read_switch(variables["thinking"]);
  reader.read_effort(variables["reasoning_effort"]);
  reader.read_budget(variables["thinking_budget"]);

  const Field think = body["think"];
  think.is_string() ? reader.read_effort(think) : reader.read_switch(think);

  if (const Field thinking = body["thinking"]; thinking.is_boolean()) {
    reader.read_switch(thinking);
  } else {
    reader.read_type(thinking["type"]);
    reader.read_allowance(thinking["budget_tokens"]);
    thinking.allow("display");
  }

  const Field reasoning = body["reasoning"];
  reader.read_switch(reasoning["enabled"]);
  reader.read_effort(reasoning["effort"]);
  reader.read_allowance(reasoning["max_tokens"]);
  reasoning.allow("summary");  // they come whole
  return reader.result();
}

}  // namespace

void switch_thinking(Call& call, bool enabled, const std::string& field, GenerateOptions& options) {
  const ModelInfo& model = call.model().info();
  if (!enabled && model.always_thinks) {
    throw Refusal(400, "unsupported_value",
                  field +
                      " switches thinking off, and this model cannot comply: it always thinks. A "
                      "thinking_token_budget of 0 cuts its thoughts short",
                  field);
  }
  if (enabled && !model.can_think) call.warn("thinking was asked for, and this model cannot think");
  options.think = enabled;
}

bool read_thinking(Call& call, const Field& body, GenerateOptions& options) {
  const Thinking thinking = read_fields(body);
  if (thinking.enabled) switch_thinking(call, *thinking.enabled, thinking.switch_field, options);
  if (thinking.budget) options.thinking_budget = thinking.budget;

  const bool is_excluded = body["reasoning"]["exclude"].boolean_or(false);
  const bool is_shown = body["include_reasoning"].boolean_or(true) && !is_excluded;
  if (!is_shown) options.inline_thinking = false;
  return is_shown;
}

}  // namespace qwick::server
