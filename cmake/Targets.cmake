# qwick_library(<layer> SOURCES ... [LINKS ...]) makes the static library qwick_<layer>.
function(qwick_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_library(qwick_${name} STATIC ${ARG_SOURCES})
  target_include_directories(qwick_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(qwick_${name} PUBLIC ${ARG_LINKS})
endfunction()

# Adds the rule for a source file that defines the header's function, which returns the files by their paths.
function(qwick_embed_files source header function paths files)
  set(script ${PROJECT_SOURCE_DIR}/cmake/EmbedFiles.cmake)
  add_custom_command(OUTPUT ${source} DEPENDS ${files} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${source} -DHEADER=${header} -DFUNCTION=${function} "-DPATHS=${paths}"
      "-DFILES=${files}" -P ${script})
  set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()

# qwick_test(<layer> SOURCES ... LINKS ...) makes the GoogleTest program <layer>_test.
function(qwick_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE qwick_test_support ${ARG_LINKS})
  # Test bodies gain nothing from the optimiser, and compile three times faster without it.
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()
