qwick_library(ops
  SOURCES conformance.cpp draft_log.cpp host_backend.cpp logprobs.cpp profiler.cpp random_tensors.cpp
    reference_backend.cpp sampling.cpp shortlist.cpp
  LINKS qwick_quant)
