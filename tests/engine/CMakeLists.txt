qwick_test(engine
  SOURCES engine_test.cpp penalties_test.cpp reuse_test.cpp scheduler_test.cpp
  LINKS qwick_engine)
