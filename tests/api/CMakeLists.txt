qwick_test(api
  SOURCES allocation_test.cpp evaluation_test.cpp generation_test.cpp isolation_test.cpp mix_test.cpp
    model_test.cpp sampling_defaults_test.cpp verification_test.cpp
  LINKS qwick_api)
