qwick_library(ops
  SOURCES conformance.cpp host_backend.cpp logprobs.cpp profiler.cpp random_tensors.cpp reference_backend.cpp sampling.cpp
  LINKS qwick_quant)
