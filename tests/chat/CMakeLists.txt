qwick_test(chat
  SOURCES answer_grammar_test.cpp chat_template_test.cpp reply_parser_test.cpp thinking_guard_test.cpp
    tool_calls_test.cpp tool_history_test.cpp
  LINKS qwick_chat)

add_executable(prompt_probe ../tools/prompt_probe.cpp)
target_link_libraries(prompt_probe PRIVATE qwick_chat qwick_formats qwick_program)
target_compile_options(prompt_probe PRIVATE -O0)
set_target_properties(prompt_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/probes)
