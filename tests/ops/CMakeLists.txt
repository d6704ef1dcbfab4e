qwick_test(ops
  SOURCES sampling_test.cpp shortlist_test.cpp
  LINKS qwick_ops)
