#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/request/choices.h"

namespace qwick::server {

// Some protocols give a reply as a list of thoughts, texts and calls, in the order in which they came.
struct Block {
  enum class Kind { kThoughts, kText, kCall };

  Kind kind;
  size_t index = 0;
  std::string text;      // or a call's arguments
  std::string id, name;  // of a call
  bool is_cut_off = false;
};

// Is told of each block as it grows. At most one block is open at a time.
class BlockListener {
 public:
  virtual ~BlockListener() = default;

  virtual void open(const Block& /*block*/) {}
  virtual void extend(const Block& /*block*/, std::string_view /*piece*/) {}
  virtual void close(const Block& /*block*/) {}
};

// Reads the only choice to its end. The listener may be null.
std::vector<Block> read_blocks(Call& call, Choices& choices, bool shows_thoughts, BlockListener* listener);

}  // namespace qwick::server
