#include "cli/options/completion.h"

#include <algorithm>
#include <set>

#include "base/strings/strings.h"
#include "qwick/store.h"

namespace qwick::cli {
namespace {

using Words = std::set<std::string>;

// Capitals stand for what the user must supply.
Words values_for(std::string_view value) {
  Words values;
  if (value == "MODEL") {
    for (const StoredModel& model : list_models()) {
      if (!model.hub.empty()) values.insert(model.name);
    }
  }
  for (const std::string_view choice : split_at(value, '|')) {
    if (!choice.empty() && choice == to_lower_case(choice)) values.emplace(choice);
  }
  return values;
}

const OptionOutline* find_option(const CommandOutline& command, std::string word) {
  std::ranges::replace(word, '_', '-');
  const auto found = std::ranges::find_if(
      command.options, [&](const OptionOutline& option) { return std::ranges::count(option.names, word) > 0; });
  return found == command.options.end() ? nullptr : &*found;
}

Words candidates(const CommandOutline& command, std::span<const std::string> before, std::string_view last) {
  const auto named =
      before.empty() ? command.commands.end() : std::ranges::find(command.commands, before[0], &CommandOutline::name);
  if (named != command.commands.end()) return candidates(*named, before.subspan(1), last);

  size_t positionals = 0;
  for (size_t i = 0; i < before.size(); ++i) {
    const OptionOutline* option = find_option(command, before[i]);
    if (!before[i].starts_with('-')) ++positionals;
    if (option != nullptr && !option->value.empty() && ++i == before.size()) return values_for(option->value);
  }
  Words words;
  if (last.starts_with('-')) {
    for (const OptionOutline& option : command.options) words.insert(option.names.begin(), option.names.end());
  } else if (positionals == 0) {
    const auto first =
        std::ranges::find_if(command.options, [](const OptionOutline& each) { return each.names.empty(); });
    if (first != command.options.end()) words = values_for(first->value);
    for (const CommandOutline& each : command.commands) words.insert(each.name);
  }
  return words;
}

}  // namespace

std::string complete_words(const CommandOutline& program, std::span<const std::string> words) {
  const std::string last = words.empty() ? "" : words.back();
  std::string lines;
  for (const std::string& word : candidates(program, words.first(words.empty() ? 0 : words.size() - 1), last)) {
    if (word.starts_with(last)) lines += word + "\n";
  }
  return lines;
}

}  // namespace qwick::cli
