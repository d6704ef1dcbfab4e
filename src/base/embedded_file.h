#pragma once

#include <string_view>

namespace qwick {

// A file that qwick_embed_files() has put into the program.
struct EmbeddedFile {
  std::string_view path;    // as it is asked for
  std::string_view digest;  // in hex
  std::string_view bytes;
};

}  // namespace qwick
