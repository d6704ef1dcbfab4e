if(NOT (QWICK_OPENCL AND QWICK_OPENCL_HEADERS))
  qwick_library(opencl SOURCES absent.cpp LINKS qwick_khronos)
  return()
endif()

qwick_library(opencl SOURCES adapters.cpp opencl_device.cpp LINKS qwick_khronos)
target_include_directories(qwick_opencl SYSTEM PUBLIC ${QWICK_OPENCL_HEADERS})
qwick_embed_kernels(opencl)
