#pragma once

#include <optional>
#include <span>

#include "qwick/types.h"

namespace qwick {

// What the next token may be.
struct TokenRestriction {
  std::optional<Token> forced;
  std::span<const Token> banned;
  // If set, a banned token may still be drawn, and this one takes its place. If not, the draw is among the others.
  std::optional<Token> substitute;
};

// A rule that a reply must follow. The chat layer writes them and the engine obeys them, and neither knows the other.
class TokenConstraint {
 public:
  virtual ~TokenConstraint() = default;

  // Valid until the next call of advance().
  virtual TokenRestriction restriction() const = 0;
  virtual void advance(Token token) = 0;
};

}  // namespace qwick
