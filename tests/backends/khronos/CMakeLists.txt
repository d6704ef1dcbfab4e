# One program for both APIs, on the best device that each has: in CI, lavapipe and PoCL.
if(NOT (QWICK_VULKAN AND QWICK_VULKAN_HEADERS AND QWICK_GLSLANG AND QWICK_OPENCL AND QWICK_OPENCL_HEADERS))
  return()
endif()

add_executable(khronos_test choice_test.cpp conformance_test.cpp driver_test.cpp limits_test.cpp spy.cpp
  tested_device.cpp ../gpu/large_test.cpp ../gpu/logits_test.cpp ../../api/isolation_test.cpp)
target_link_libraries(khronos_test PRIVATE qwick_test_support qwick_api)
target_compile_options(khronos_test PRIVATE -O0)

set(drivers POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/pocl MESA_SHADER_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/mesa
  ASAN_OPTIONS=detect_leaks=0)
set(validation VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
  VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
foreach(api vulkan opencl)
  # Real widths are for real GPUs.
  add_test(NAME ${api} COMMAND khronos_test --gtest_brief=1 --gtest_filter=-*RealWidths*:LongContext*)
  set_tests_properties(${api} PROPERTIES ENVIRONMENT "QWICK_TEST_BACKEND=${api};${drivers};${validation}"
    FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
endforeach()
