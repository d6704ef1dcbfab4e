#pragma once

#include <span>
#include <string_view>

namespace qwick::server::page {

struct File {
  std::string_view path;    // as it is asked for
  std::string_view digest;  // in hex
  std::string_view bytes;
};

// cmake/EmbedFiles.cmake writes this. It is empty if the page's libraries were missing.
std::span<const File> embedded_files();

}  // namespace qwick::server::page
