qwick_test(cache
  SOURCES memory_plan_test.cpp prefix_cache_test.cpp
  LINKS qwick_cache)
