# Sets QWICK_HAS_CUDA. nvcc is called directly: CMake's own CUDA language knows neither C++20 nor sm_90a in the versions
# that the supported systems have, and would hand it the host compiler's options.

set(QWICK_CUDA_ARCHITECTURES "" CACHE STRING
  "What the CUDA kernels are compiled for. With -virtual, the driver compiles them for any later card.")
# Not cached, so that one run with CUDAARCHS does not narrow all later builds.
if(NOT QWICK_CUDA_ARCHITECTURES)
  set(QWICK_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}")
endif()
if(NOT QWICK_CUDA_ARCHITECTURES)
  set(QWICK_CUDA_ARCHITECTURES "80;90a;90-virtual")
endif()

list(REMOVE_DUPLICATES QWICK_CUDA_ARCHITECTURES)

set(QWICK_HAS_CUDA OFF)
if(NOT QWICK_CUDA OR WIN32 OR CMAKE_CROSSCOMPILING OR QWICK_SANITIZE OR QWICK_SANITIZE_THREADS)
  return()
endif()
if(NOT QWICK_CUDA_WITHOUT_CARD)
  # The second is WSL's. The next build notices a GPU that has come since.
  file(GLOB gpus CONFIGURE_DEPENDS /dev/nvidiactl /dev/dxg)
  if(NOT gpus)
    return()
  endif()
endif()
find_package(CUDAToolkit QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  return()
endif()
if(CUDAToolkit_VERSION VERSION_LESS 12.3)
  message(WARNING "Building without the CUDA back end, which needs CUDA 12.3 or later and found ${CUDAToolkit_VERSION}")
  return()
endif()

# As on the host, every fused multiply-add is one that the source asks for.
set(nvcc ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -std=c++20 -O2 --fmad=false --expt-relaxed-constexpr
  -Xcompiler=-fPIC -I${PROJECT_SOURCE_DIR}/src)
execute_process(COMMAND ${nvcc} -E -x cu /dev/null RESULT_VARIABLE refused OUTPUT_QUIET ERROR_VARIABLE reason)
if(refused)
  message(WARNING "Building without the CUDA back end, because nvcc fails with this compiler:\n${reason}")
  return()
endif()
set(QWICK_HAS_CUDA ON)

function(qwick_nvcc source output architectures)
  foreach(architecture IN LISTS architectures)
    if(architecture MATCHES "^(.+)-virtual$")
      list(APPEND ARGN -gencode=arch=compute_${CMAKE_MATCH_1},code=compute_${CMAKE_MATCH_1})
    else()
      list(APPEND ARGN -gencode=arch=compute_${architecture},code=sm_${architecture})
    endif()
  endforeach()
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  add_custom_command(OUTPUT ${path}
    COMMAND ${nvcc} ${ARGN} -MD -MF ${path}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${path}
    DEPENDS ${source}
    DEPFILE ${path}.d
    COMMENT "Building CUDA object ${output}"
    VERBATIM)
endfunction()

# Adds kernels/<name>.cu to the library, and to lint_cuda, which refuses warnings and spilled registers.
function(qwick_cuda_kernels library name)
  qwick_nvcc(kernels/${name}.cu ${name}.cu.o "${QWICK_CUDA_ARCHITECTURES}")
  target_sources(${library} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu.o)
  set(flags --Werror=all-warnings -Xptxas=--warn-on-spills,--warning-as-error)
  # A GPU after Hopper gets compute_90 code, which its driver compiles. Of a model's kernels, only this
  # one differs from Hopper's.
  if(name STREQUAL wide_product AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND flags -gencode=arch=compute_90,code=sm_120)
  endif()
  qwick_nvcc(kernels/${name}.cu ${name}.lint.o "80;90a" ${flags})
  target_sources(lint_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.lint.o)
endfunction()
