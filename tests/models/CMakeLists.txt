qwick_test(models
  SOURCES expert_cache_test.cpp logits_test.cpp mtp_test.cpp placement_test.cpp primitives_test.cpp same_bits_test.cpp
    two_stage_test.cpp
  LINKS qwick_all_kernels qwick_models)

foreach(probe checkpoint_probe logits_probe mtp_probe)
  add_executable(${probe} ${probe}.cpp)
  target_include_directories(${probe} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${probe} PRIVATE qwick_cpu qwick_models qwick_program)
  set_target_properties(${probe} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/probes)
endforeach()
