qwick_library(engine
  SOURCES engine.cpp penalties.cpp scheduler.cpp sequence.cpp snapshot_plan.cpp token_stream.cpp
  LINKS qwick_cache qwick_models)
