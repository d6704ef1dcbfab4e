qwick_library(api
  SOURCES backend_choice.cpp
    cache_identity.cpp coarse_head.cpp consistency.cpp conversation_reuse.cpp diagnostics.cpp download.cpp
    evaluation.cpp generation.cpp grammars.cpp head_trial.cpp head_trial_text.cpp known_answers.cpp
    known_answers_table.cpp locate.cpp make_request.cpp model.cpp reply_planner.cpp sampling_defaults.cpp store.cpp vision.cpp
  LINKS qwick_chat qwick_cpu qwick_cuda qwick_engine qwick_hub qwick_image)
target_compile_definitions(qwick_api PRIVATE QWICK_VERSION="${PROJECT_VERSION}")
