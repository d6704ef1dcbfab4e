qwick_test(engine
  SOURCES chains_test.cpp drafts_test.cpp engine_test.cpp fairness_test.cpp lossless_test.cpp penalties_test.cpp
    pictures_test.cpp reuse_test.cpp scheduler_test.cpp speculation_test.cpp
  LINKS qwick_cpu qwick_engine qwick_models)
