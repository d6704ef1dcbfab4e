qwick_test(ops
  SOURCES sampling_test.cpp
  LINKS qwick_ops)
