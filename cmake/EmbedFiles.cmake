# Writes the source of a function that returns files:
#   cmake -DOUTPUT=files.cpp -DHEADER=a/files.h -DFUNCTION=a::files "-DPATHS=/;/a.js" "-DFILES=index.html;a.js" -P ...
cmake_minimum_required(VERSION 3.22)

set(rows "")
foreach(path file IN ZIP_LISTS PATHS FILES)
  file(SHA1 ${file} digest)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped "${hex}")
  string(APPEND rows "      EmbeddedFile{\"${path}\", \"${digest}\", \"${escaped}\"sv},\n")
endforeach()
list(LENGTH PATHS count)

file(WRITE ${OUTPUT} "#include <array>

#include \"${HEADER}\"

std::span<const qwick::EmbeddedFile> qwick::${FUNCTION}() {
  using namespace std::string_view_literals;
  static constexpr std::array<EmbeddedFile, ${count}> kFiles = {
${rows}  };
  return kFiles;
}
")
