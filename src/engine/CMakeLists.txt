qwick_library(engine
  SOURCES
    admission.cpp drafts.cpp engine.cpp penalties.cpp pictures.cpp sampling_rules.cpp scheduler.cpp sequence.cpp
    snapshot_plan.cpp speculator.cpp step_costs.cpp token_stream.cpp
  LINKS qwick_cache)
