qwick_library(cache
  SOURCES
    cache_file.cpp cache_space.cpp eviction.cpp joined_memory.cpp memory_plan.cpp prefix_cache.cpp prefix_tree.cpp
  LINKS qwick_ops)
