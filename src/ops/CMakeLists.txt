qwick_library(ops
  SOURCES
    best_blocks.cpp draft_log.cpp draft_log_index.cpp host_backend.cpp primitives.cpp profiler.cpp reference_backend.cpp
    rotations.cpp step_ends.cpp unit_pool.cpp
    conformance/conformance.cpp conformance/qwen4_cases.cpp conformance/random_tensors.cpp
    defaults/dense.cpp defaults/elementwise.cpp defaults/embedding.cpp defaults/head.cpp defaults/indexer.cpp
    defaults/mixture.cpp defaults/recurrent.cpp defaults/streams.cpp
    sampling/logprobs.cpp sampling/sampling.cpp sampling/shortlist.cpp
  LINKS qwick_quant)
qwick_optimise_under_sanitizers(qwick_ops)
