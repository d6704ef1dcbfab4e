qwick_library(ops
  SOURCES host_backend.cpp reference_backend.cpp sampling.cpp
  LINKS qwick_quant)
