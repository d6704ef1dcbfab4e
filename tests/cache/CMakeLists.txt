qwick_test(cache
  SOURCES cache_file_test.cpp memory_plan_test.cpp prefix_cache_test.cpp
  LINKS qwick_cache)
