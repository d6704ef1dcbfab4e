qwick_library(cache
  SOURCES memory_plan.cpp prefix_cache.cpp
  LINKS qwick_ops)
