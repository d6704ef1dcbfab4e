qwick_test(models
  SOURCES logits_test.cpp same_bits_test.cpp
  LINKS qwick_all_kernels qwick_models)

add_executable(logits_probe logits_probe.cpp)
target_link_libraries(logits_probe PRIVATE qwick_cpu qwick_models)
set_target_properties(logits_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/probes)
