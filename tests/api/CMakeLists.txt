qwick_test(api
  SOURCES allocation_test.cpp evaluation_test.cpp model_test.cpp sampling_defaults_test.cpp verification_test.cpp
  LINKS qwick_api)
