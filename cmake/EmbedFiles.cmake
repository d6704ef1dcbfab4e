# Writes the source of src/server/page/files.h's function:
#   cmake -DOUTPUT=files.cpp "-DPATHS=/;/web/a.js" "-DFILES=index.html;a.js" -P EmbedFiles.cmake
cmake_minimum_required(VERSION 3.22)

set(rows "")
foreach(path file IN ZIP_LISTS PATHS FILES)
  file(SHA1 ${file} digest)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped "${hex}")
  string(APPEND rows "      File{\"${path}\", \"${digest}\", \"${escaped}\"sv},\n")
endforeach()
list(LENGTH PATHS count)

file(WRITE ${OUTPUT} "#include <array>

#include \"server/page/files.h\"

std::span<const qwick::server::page::File> qwick::server::page::embedded_files() {
  using namespace std::string_view_literals;
  static constexpr std::array<File, ${count}> kFiles = {
${rows}  };
  return kFiles;
}
")
