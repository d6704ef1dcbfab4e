# Adds the libraries that the program needs and their licences, and has CPack make a zip. A build on Windows itself uses
# the libraries where they are installed, and makes none.
if(NOT QWICK_WINDOWS_TOOLS)
  return()
endif()

install(CODE "
  set(usr \"${QWICK_WINDOWS_TOOLS}/usr\")
  set(CMAKE_GET_RUNTIME_DEPENDENCIES_COMMAND \"${CMAKE_OBJDUMP}\")")
install(CODE [[
  set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM windows+pe)
  set(CMAKE_GET_RUNTIME_DEPENDENCIES_TOOL objdump)
  # ONNX Runtime needs Microsoft's C++ library, which Windows does not bring.
  set(for_onnx_runtime ${usr}/bin/msvcp140.dll ${usr}/bin/msvcp140_1.dll)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:qwick> LIBRARIES ${for_onnx_runtime} DIRECTORIES ${usr}/bin
    RESOLVED_DEPENDENCIES_VAR libraries UNRESOLVED_DEPENDENCIES_VAR part_of_windows)
  foreach(library IN LISTS libraries for_onnx_runtime)
    cmake_path(GET library FILENAME name)
    file(INSTALL ${library} DESTINATION ${CMAKE_INSTALL_PREFIX})
    file(INSTALL ${usr}/share/licenses/${name} DESTINATION ${CMAKE_INSTALL_PREFIX}/licenses)
  endforeach()
  file(INSTALL ${usr}/share/licenses/built-in DESTINATION ${CMAKE_INSTALL_PREFIX}/licenses)
]])

set(CPACK_GENERATOR ZIP)
set(CPACK_PACKAGE_FILE_NAME qwick-${PROJECT_VERSION}-windows-x64)
set(CPACK_STRIP_FILES ON)
include(CPack)
