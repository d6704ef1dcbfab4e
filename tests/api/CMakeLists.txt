qwick_test(api
  SOURCES allocation_test.cpp model_test.cpp sampling_defaults_test.cpp
  LINKS qwick_api)
