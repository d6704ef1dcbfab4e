cmake_minimum_required(VERSION 3.22)
project(qwick VERSION 0.1.0 LANGUAGES CXX)

option(QWICK_BUILD_TESTS "Build the tests" OFF)
option(QWICK_HUB "Download models by name (needs libcurl)" ON)
option(QWICK_SERVER "Build `qwick serve` (needs the headers of Boost)" ON)
option(QWICK_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(QWICK_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

set(QWICK_LAYERS base quant formats text ops backends/cpu models cache engine chat hub api server cli)
if(NOT QWICK_SERVER)
  list(REMOVE_ITEM QWICK_LAYERS server)
endif()
foreach(layer IN LISTS QWICK_LAYERS)
  add_subdirectory(src/${layer})
endforeach()

if(QWICK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
