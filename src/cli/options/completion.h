#pragma once

#include <span>
#include <string>
#include <vector>

// What the scripts in completions/ ask for with `qwick --complete WORD...`.
namespace qwick::cli {

struct OptionOutline {
  std::vector<std::string> names;  // none for a positional one
  std::string value;               // as the help shows it, such as "MODEL" or "auto|off|N"; empty for a flag
};

struct CommandOutline {
  std::string name;
  std::vector<OptionOutline> options;
  std::vector<CommandOutline> commands;
};

// What may stand in place of the last word, a line each.
std::string complete_words(const CommandOutline& program, std::span<const std::string> words);

}  // namespace qwick::cli
