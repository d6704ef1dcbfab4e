# The Python package. As a project of its own, it wraps an installed qwick in place of building one.
cmake_minimum_required(VERSION 3.22)
project(qwick_python LANGUAGES CXX)

if(NOT TARGET qwick::qwick)
  find_package(qwick REQUIRED)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS native/module.cpp native/replies.cpp native/structs.cpp)
target_link_libraries(_native PRIVATE qwick::qwick)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)
if(NOT SKBUILD)
  return()
endif()

# A wheel cannot hold links, so the library goes in under its soname.
install(TARGETS _native DESTINATION qwick)
install(PROGRAMS $<TARGET_FILE:qwick::qwick> DESTINATION qwick RENAME $<TARGET_SONAME_FILE_NAME:qwick::qwick>)
set(programs $<TARGET_FILE:qwick::command>)
if(TARGET qwick::grpc_module)
  list(APPEND programs $<TARGET_FILE:qwick::grpc_module>)
endif()
install(PROGRAMS ${programs} DESTINATION qwick/bin)

add_custom_target(system_packages ALL
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../scripts/list-runtime-packages $<TARGET_FILE:qwick::command> > system-packages.txt)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/system-packages.txt DESTINATION qwick)

include(../cmake/Completions.cmake)
qwick_install_completions(${SKBUILD_DATA_DIR}/share)
