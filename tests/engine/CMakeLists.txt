qwick_test(engine
  SOURCES penalties_test.cpp scheduler_test.cpp
  LINKS qwick_engine)
