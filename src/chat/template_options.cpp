#include "chat/template_options.h"

#include "base/error.h"
#include "base/json/ordered_json.h"
#include "text/jinja/from_json.h"
#include "types/reasoning_effort.h"

namespace qwick {
namespace {

constexpr size_t kMaxArgumentBytes = 256 << 10;
constexpr const char* kName = "template_arguments";

}  // namespace

TemplateOptions read_template_options(std::optional<bool> think, std::string_view arguments) {
  TemplateOptions options = {.think = think};
  if (arguments.empty()) return options;
  if (arguments.size() > kMaxArgumentBytes) {
    fail(ErrorKind::kInvalidArgument, "{} has {} bytes, and the limit is {}", kName, arguments.size(),
         kMaxArgumentBytes);
  }
  const OrderedJson in_order = parse_ordered_json(arguments, kName, {.allows_repeated_names = true});
  if (!in_order.is_object()) fail(ErrorKind::kInvalidArgument, "{} must be a JSON object", kName);
  for (const auto& member : in_order.items()) {
    if (member.key() == "messages") fail(ErrorKind::kInvalidArgument, "{} may not replace the messages", kName);
    if (member.key() == "reasoning_effort" && member.value().is_string()) {
      options.effort = effort_named(member.value().get_ref<const std::string&>());
    }
    if (member.key() != "enable_thinking") {
      options.variables[member.key()] = jinja::from_json(member.value(), Origin::kMessage);
    } else if (member.value().is_boolean()) {
      options.think = think.value_or(member.value().get<bool>());
    } else if (!member.value().is_null()) {
      fail(ErrorKind::kInvalidArgument, "{}: enable_thinking must be true or false", kName);
    }
  }
  return options;
}

}  // namespace qwick
