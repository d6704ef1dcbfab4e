#pragma once

#include <map>
#include <string>
#include <utility>

#include "grammar/numbers.h"
#include "grammar/regex.h"
#include "grammar/schema_reader.h"
#include "grammar/text_rule.h"

namespace qwick::grammar {

// Works out which strings, numbers and words fit an alternative. One serves many documents, so that they share
// patterns.
class ScalarFinder {
 public:
  explicit ScalarFinder(Effort& effort) : effort_(&effort) {}

  // Their values.
  Texts strings(const SchemaReader& reader, const Schemas& schemas);
  // Their spellings, for these types and any narrower that the schemas ask for.
  Texts numbers(const SchemaReader& reader, const Schemas& schemas, JsonTypes types);
  // Those of null, true and false.
  static std::vector<std::string> words(const SchemaReader& reader, const Schemas& schemas, JsonTypes types);

  // Of the texts up to `longest`, those in which a pattern of the schema's matches. The value takes the blame for a bad
  // one.
  const Dfa& matches(const SchemaReader& reader, const std::string& pattern, const OrderedJson& value,
                     int longest = kUnlimited);

 private:
  void narrow(Dfa& dfa, const Dfa& other) const { dfa = dfa.intersection(other, *effort_); }
  std::vector<Dfa> bounds(const OrderedJson& schema, bool is_integer) const;

  Effort* effort_;
  std::map<std::pair<std::string, int>, Dfa> patterns_;
  std::map<NumberSyntax, Dfa> syntaxes_;
};

}  // namespace qwick::grammar
