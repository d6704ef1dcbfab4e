set(QWICK_CUDA_KERNELS attention ceilings delta_net indexer narrow_product product_input routing rows sampling streams
  vision wide_product CACHE INTERNAL "")
set(QWICK_CUDA_RUNTIME runtime/device.cpp runtime/launcher.cpp runtime/stream.cpp tuning.cpp CACHE INTERNAL "")

# This library needs nothing of CUDA, so the tests can link it with an emulated GPU.
add_library(qwick_cuda_host OBJECT EXCLUDE_FROM_ALL
  attention.cpp ceilings.cpp cuda_backend.cpp delta_net.cpp head.cpp indexer.cpp mixture.cpp multiplier.cpp queue.cpp
  step_tables.cpp streams.cpp tensors.cpp vision.cpp)
target_link_libraries(qwick_cuda_host PUBLIC qwick_ops)
qwick_compile_by_folder(qwick_cuda_host)

add_custom_target(lint_cuda)

if(NOT QWICK_HAS_CUDA)
  qwick_library(cuda SOURCES absent.cpp tuning.cpp LINKS qwick_ops)
  return()
endif()

qwick_library(cuda SOURCES ${QWICK_CUDA_RUNTIME} runtime/driver_version.cpp LINKS qwick_ops)
target_link_libraries(qwick_cuda PRIVATE qwick_cuda_host CUDA::cudart_static)
foreach(kernel IN LISTS QWICK_CUDA_KERNELS)
  qwick_cuda_kernels(qwick_cuda ${kernel})
endforeach()
