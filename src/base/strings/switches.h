#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/strings/strings.h"

namespace qwick {

// A number in a struct of settings, and the values that it may take.
template <class Settings>
struct Switch {
  std::string_view name;
  int Settings::* value;
  int least = 0, most = 1, step = 1;
};

// Applies a list such as "graphs=0,warps=32". Its errors name `variable` as the list's source.
template <class Settings>
void apply_switches(std::span<const Switch<Settings>> switches, std::string_view list, std::string_view variable,
                    Settings& settings) {
  for (const std::string_view item : split_at(list, ',')) {
    if (trim_space(item).empty()) continue;
    const std::vector<std::string_view> sides = split_at(item, '=');
    const auto known = std::ranges::find(switches, trim_space(sides[0]), &Switch<Settings>::name);
    if (known == switches.end()) {
      std::string names;
      for (const Switch<Settings>& each : switches) names += fmt::format("{}{}", names.empty() ? "" : ", ", each.name);
      fail(ErrorKind::kInvalidArgument, "{} has \"{}\", and takes NAME=NUMBER for {}", variable, item, names);
    }
    const std::optional<int> value = sides.size() == 2 ? parse_integer<int>(trim_space(sides[1])) : std::nullopt;
    if (!value || *value < known->least || *value > known->most || *value % known->step != 0) {
      fail(ErrorKind::kInvalidArgument, "{} has \"{}\", and {} takes a number from {} to {}{}", variable, item,
           known->name, known->least, known->most, known->step == 1 ? "" : fmt::format(" in steps of {}", known->step));
    }
    settings.*known->value = *value;
  }
}

}  // namespace qwick
