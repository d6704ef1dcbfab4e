qwick_test(grammar SOURCES gbnf_test.cpp matcher_test.cpp regex_test.cpp schema_test.cpp LINKS qwick_grammar)

add_executable(grammar_probe ../tools/grammar_probe.cpp)
target_link_libraries(grammar_probe PRIVATE qwick_grammar qwick_formats qwick_program)
target_compile_options(grammar_probe PRIVATE -O0)
set_target_properties(grammar_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/probes)
