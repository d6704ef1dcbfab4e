// Usage: grammar_probe TOKENIZER_JSON
// Reads a schema from the first line, and says of each further one, a JSON string, whether a model could write it.

#include <iostream>

#include "base/os/program.h"
#include "formats/hf/tokenizer_json.h"
#include "grammar/matcher.h"
#include "grammar/schema.h"

namespace qwick {
namespace {

bool can_write(std::string_view text, grammar::Matcher matcher, const Tokenizer& tokenizer, Token end) {
  while (!text.empty()) {
    Token longest = end;
    matcher.restriction().allowed->for_each([&](Token token) {
      const std::string_view bytes = tokenizer.bytes(token);
      if (text.starts_with(bytes) && bytes.size() > tokenizer.bytes(longest).size()) longest = token;
    });
    if (longest == end) return false;
    matcher.advance(longest);
    text.remove_prefix(tokenizer.bytes(longest).size());
  }
  return matcher.restriction().allowed->allows(end);
}

void run(const char* tokenizer_path) {
  const Tokenizer tokenizer(read_tokenizer_json(tokenizer_path));
  const Token end = tokenizer.find_added("<|im_end|>").value();
  const grammar::TokenIndex index(tokenizer, {end}, {});
  std::string line;
  std::getline(std::cin, line);
  const auto rules = std::make_shared<grammar::Grammar>();
  rules->finish(grammar::SchemaCompiler(*rules).compile(grammar::parse_schema(line, "schema"), {"schema"}));
  while (std::getline(std::cin, line)) {
    const auto text = parse_ordered_json(line, "a line").get<std::string>();
    std::cout << (can_write(text, {rules, index}, tokenizer, end) ? "yes\n" : "no\n");
  }
}

}  // namespace
}  // namespace qwick

int main(int argc, char** argv) try {
  qwick::prepare_process();
  if (argc != 2) return 2;
  qwick::run(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
