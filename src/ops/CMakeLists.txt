qwick_library(ops
  SOURCES
    backend.cpp draft_log.cpp draft_places.cpp host_backend.cpp profiler.cpp reference_backend.cpp rotations.cpp
    step_ends.cpp
    conformance/conformance.cpp conformance/random_tensors.cpp
    sampling/logprobs.cpp sampling/sampling.cpp sampling/shortlist.cpp
  LINKS qwick_quant)
