#pragma once

#include <cstring>
#include <string>

#include "base/checksum.h"
#include "formats/model_file/layout.h"

namespace qwick::test {

// Recomputes the checksums of our model file, so that an edit reaches the checks behind them.
inline void reseal(std::string& model_file) {
  const std::string_view bytes = model_file;
  auto header = layout::load<layout::Header>(bytes);
  const std::string_view table = bytes.substr(sizeof(header), header.section_count * sizeof(layout::Section));
  for (size_t i = 0; i < table.size() / sizeof(layout::Section); ++i) {
    auto section = layout::load<layout::Section>(table, i);
    if (section.offset > bytes.size()) continue;
    section.checksum = checksum(bytes.substr(section.offset, section.size));
    std::memcpy(&model_file[sizeof(header) + i * sizeof(section)], &section, sizeof(section));
  }
  header.table_checksum = checksum(table);
  std::memcpy(model_file.data(), &header, sizeof(header));
}

}  // namespace qwick::test
