qwick_library(khronos
  SOURCES arena.cpp attention.cpp cache_buffers.cpp delta_net.cpp dense.cpp device.cpp head.cpp kernel_cache.cpp
    khronos_backend.cpp mixture.cpp multiplier.cpp pace.cpp product.cpp recorder.cpp step_tables.cpp submitter.cpp
    tensors.cpp tuning.cpp
  LINKS qwick_ops)
