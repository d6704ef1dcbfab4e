qwick_test(api
  SOURCES allocation_test.cpp evaluation_test.cpp format_test.cpp generation_test.cpp guard_test.cpp
    isolation_test.cpp mix_test.cpp model_test.cpp picture_test.cpp pipeline_test.cpp plan_test.cpp sampling_defaults_test.cpp
    spread_test.cpp threads_test.cpp verification_test.cpp
  LINKS qwick_api)

foreach(probe head_probe picture_probe)
  add_executable(${probe} ${probe}.cpp)
  target_include_directories(${probe} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${probe} PRIVATE qwick_api qwick_program)
  set_target_properties(${probe} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/probes)
endforeach()
