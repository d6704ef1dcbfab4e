find_package(CLI11 2.1 REQUIRED)

# What needs no model is a library, so that its tests link without the engine.
qwick_library(cli
  SOURCES conversation/picture_tags.cpp conversation/typed_command.cpp options/values.cpp terminal/console.cpp
    terminal/text_input.cpp
  LINKS qwick_base)

add_executable(qwick
  failure.cpp loading.cpp main.cpp
  commands/bench.cpp commands/bench_server.cpp commands/chat.cpp commands/convert.cpp commands/doctor.cpp
  commands/embed.cpp commands/eval.cpp commands/models.cpp commands/profile_report.cpp commands/run.cpp
  commands/store.cpp commands/verify.cpp
  conversation/assistant.cpp conversation/chat.cpp conversation/chat_input.cpp conversation/saved_chat.cpp
  conversation/user_message.cpp
  options/arguments.cpp options/completion.cpp options/other_engines.cpp options/reply_settings.cpp
  options/serve_options.cpp options/shared_options.cpp
  terminal/line_editor.cpp terminal/progress_display.cpp terminal/reply_printer.cpp)
add_executable(qwick::command ALIAS qwick)
target_link_libraries(qwick PRIVATE qwick_cli qwick_api qwick_program qwick_remote CLI11::CLI11)
if(QWICK_SERVER)
  target_sources(qwick PRIVATE batch/batch.cpp batch/line.cpp batch/results.cpp commands/serve.cpp commands/plan.cpp)
  target_link_libraries(qwick PRIVATE qwick_server)
else()
  target_sources(qwick PRIVATE commands/serve_absent.cpp)
endif()
set_target_properties(qwick PROPERTIES EXPORT_NAME command RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
if(TARGET qwick_grpc)
  add_dependencies(qwick qwick_grpc)
endif()
# Nothing here is hot, and optimising CLI11 and the JSON library would be the slowest step of the build.
target_compile_options(qwick PRIVATE -O0)
qwick_compile_by_folder(qwick)
