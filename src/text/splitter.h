#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace qwick {

// Cuts text into the matches of a regular expression and the gaps between them.
class Splitter {
 public:
  // The pattern is written for Oniguruma, the engine of the `tokenizers` library.
  explicit Splitter(std::string_view pattern);

  // Splits each of the texts, which must be valid UTF-8, on its own.
  std::vector<std::string_view> split(std::span<const std::string_view> texts) const;

 private:
  std::unique_ptr<pcre2_real_code_8, void (*)(pcre2_real_code_8*)> code_;
};

}  // namespace qwick
