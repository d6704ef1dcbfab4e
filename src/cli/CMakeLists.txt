find_package(CLI11 2.1 REQUIRED)
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)

# What needs no model is a library, so that its tests link without the engine.
qwick_library(cli SOURCES console.cpp picture_tags.cpp text_input.cpp values.cpp LINKS qwick_base)

add_executable(qwick
  arguments.cpp assistant.cpp bench.cpp bench_server.cpp chat.cpp completion.cpp convert.cpp doctor.cpp eval.cpp
  failure.cpp interrupt.cpp line_editor.cpp loading.cpp main.cpp profile_report.cpp progress_display.cpp
  reply_printer.cpp run.cpp serve_options.cpp shared_options.cpp store.cpp user_message.cpp verify.cpp)
add_executable(qwick::command ALIAS qwick)
target_link_libraries(qwick PRIVATE qwick_cli qwick_api qwick_remote CLI11::CLI11 PkgConfig::EDIT)
if(QWICK_SERVER)
  target_sources(qwick PRIVATE batch.cpp batch_line.cpp batch_results.cpp serve.cpp stop_signals.cpp)
  target_link_libraries(qwick PRIVATE qwick_server)
else()
  target_sources(qwick PRIVATE serve_absent.cpp)
endif()
set_target_properties(qwick PROPERTIES EXPORT_NAME command RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
if(TARGET qwick_grpc)
  add_dependencies(qwick qwick_grpc)
endif()
# Nothing here is hot, and optimising CLI11 and the JSON library would be the slowest step of the build.
target_compile_options(qwick PRIVATE -O0)
