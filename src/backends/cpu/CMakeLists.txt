qwick_library(cpu
  SOURCES attention.cpp cpu_backend.cpp delta_net.cpp isa.cpp mixture.cpp multiplier.cpp
  LINKS qwick_ops)

# Only the kernel files get instruction-set flags, so that one binary runs on every processor of its family.
function(qwick_kernels isa)
  target_sources(qwick_cpu PRIVATE kernels/${isa}/kernels.cpp)
  set_source_files_properties(kernels/${isa}/kernels.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

qwick_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mf16c)
  qwick_kernels(avx2 ${avx2_flags})
  qwick_kernels(avx_vnni ${avx2_flags} -mavxvnni)
  # GCC 12's AVX-512 headers warn about their own deliberately undefined operands.
  qwick_kernels(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
    -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()
