set(tests conformance_test.cpp open_gpu.cpp ../gpu/logits_test.cpp ../gpu/spread_test.cpp range_test.cpp
  rounds_test.cpp sampling_test.cpp)

# These are the same tests on a real GPU. CTest does not run them, since most machines have no GPU.
if(QWICK_HAS_CUDA)
  add_executable(cuda_gpu_test ${tests} overlap_test.cpp ../gpu/large_test.cpp)
  target_link_libraries(cuda_gpu_test PRIVATE qwick_test_support qwick_cpu qwick_cuda qwick_engine qwick_models)
  target_compile_options(cuda_gpu_test PRIVATE -O0)
  qwick_compile_by_folder(cuda_gpu_test)
endif()

if(NOT QWICK_EMULATE_CUDA)
  return()
endif()
find_package(Boost REQUIRED COMPONENTS context)

list(TRANSFORM QWICK_CUDA_KERNELS REPLACE ".+" ${PROJECT_SOURCE_DIR}/src/backends/cuda/kernels/\\0.cu OUTPUT_VARIABLE kernels)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
add_library(qwick_emulated_cuda_kernels OBJECT ${kernels})
target_link_libraries(qwick_emulated_cuda_kernels PRIVATE qwick_test_support)
target_compile_options(qwick_emulated_cuda_kernels PRIVATE
  -Og -fno-strict-aliasing -include ${CMAKE_CURRENT_SOURCE_DIR}/emulation/primitives.h)
set_target_properties(qwick_emulated_cuda_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# The back end's own calls to CUDA's runtime are compiled against a stand-in for it.
list(TRANSFORM QWICK_CUDA_RUNTIME PREPEND ${PROJECT_SOURCE_DIR}/src/backends/cuda/ OUTPUT_VARIABLE runtime)
add_library(qwick_emulated_gpu OBJECT ${runtime} emulation/primitives.cpp emulation/runtime.cpp emulation/threads.cpp)
target_include_directories(qwick_emulated_gpu BEFORE PRIVATE emulation/include)
target_link_libraries(qwick_emulated_gpu PRIVATE qwick_test_support PUBLIC Boost::context)
target_compile_options(qwick_emulated_gpu PRIVATE -O2 -fno-strict-aliasing)

# As objects, these take the place of what qwick_cuda would bring.
set(emulated qwick_cuda_host qwick_emulated_gpu qwick_emulated_cuda_kernels)
qwick_test(cuda SOURCES ${tests} emulation_test.cpp runtime_test.cpp
  LINKS ${emulated} qwick_cpu qwick_engine qwick_models)
qwick_test(cuda_api
  SOURCES choice_test.cpp ../../api/format_test.cpp ../../api/isolation_test.cpp ../../api/picture_test.cpp
    ../../api/spread_test.cpp
  LINKS ${emulated} qwick_api)
set_tests_properties(cuda_api PROPERTIES ENVIRONMENT QWICK_TEST_BACKEND=cuda)
