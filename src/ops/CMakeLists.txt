qwick_library(ops
  SOURCES backend.cpp conformance.cpp draft_log.cpp draft_places.cpp
    host_backend.cpp logprobs.cpp profiler.cpp random_tensors.cpp
    reference_backend.cpp rotations.cpp sampling.cpp shortlist.cpp step_ends.cpp
  LINKS qwick_quant)
