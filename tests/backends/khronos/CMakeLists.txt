# One program for both APIs, on the best device that each has: in CI, lavapipe and PoCL.
if(NOT (QWICK_VULKAN AND QWICK_VULKAN_HEADERS AND QWICK_GLSLANG AND QWICK_OPENCL AND QWICK_OPENCL_HEADERS))
  return()
endif()

add_library(qwick_tested_device OBJECT tested_device.cpp)
target_link_libraries(qwick_tested_device PUBLIC qwick_test_support qwick_models qwick_opencl qwick_vulkan)
add_executable(khronos_test conformance_test.cpp driver_test.cpp limits_test.cpp range_test.cpp spy.cpp tuning_test.cpp
  watchdog_test.cpp ../gpu/large_test.cpp ../gpu/logits_test.cpp ../gpu/spread_test.cpp)
target_link_libraries(khronos_test PRIVATE qwick_tested_device qwick_cpu qwick_models)
target_compile_options(khronos_test PRIVATE -O0)
qwick_compile_by_folder(khronos_test)

set(environment POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/pocl MESA_SHADER_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/mesa
  ASAN_OPTIONS=detect_leaks=0  # the drivers' compilers leak
  VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
  VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
foreach(api vulkan opencl)
  # Real sizes are for the GPU check.
  add_test(NAME ${api} COMMAND khronos_test --gtest_brief=1 --gtest_filter=-*RealWidths*:LongContext*)
  add_test(NAME ${api}_api COMMAND api_test --gtest_brief=1 --gtest_filter=*/Isolation.*:PictureLogits.Follow*:Spreading.*)
  set_tests_properties(${api} ${api}_api PROPERTIES ENVIRONMENT "QWICK_TEST_BACKEND=${api};${environment}"
    FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
endforeach()
# PoCL 1.8 compiles nothing on a processor that is newer than its LLVM.
set_tests_properties(opencl opencl_api PROPERTIES SKIP_REGULAR_EXPRESSION "unknown target CPU")

qwick_test(device_choice SOURCES choice_test.cpp LINKS qwick_tested_device qwick_api)
set_tests_properties(device_choice PROPERTIES ENVIRONMENT "QWICK_TEST_BACKEND=opencl;${environment}")
