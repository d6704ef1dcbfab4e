find_package(Boost 1.74 CONFIG REQUIRED)

include(${PROJECT_SOURCE_DIR}/cmake/ChatPage.cmake)
set(page_files ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
qwick_embed_chat_page(${page_files})

set(hot_sources json/json_text.cpp)
set(cold_sources
  local_server.cpp routes.cpp server.cpp
  anthropic/request.cpp anthropic/routes.cpp
  core/access.cpp core/call.cpp core/call_memory.cpp core/dispatcher.cpp core/event_stream.cpp core/refusal.cpp
  core/resources.cpp core/service.cpp core/workers.cpp
  http/listener.cpp http/request_reader.cpp http/responder.cpp
  llama_cpp/request.cpp llama_cpp/routes.cpp
  models/memory_shares.cpp models/model_pool.cpp models/roster.cpp
  monitor/activity.cpp monitor/exposition.cpp monitor/metrics.cpp monitor/request_record.cpp monitor/routes.cpp
  ollama/context.cpp ollama/embeddings.cpp ollama/models.cpp ollama/pull.cpp ollama/replies.cpp ollama/request.cpp
  openai/chat.cpp openai/completions.cpp openai/conversation.cpp openai/embeddings.cpp openai/envelope.cpp
  openai/error_body.cpp openai/logprobs.cpp openai/models.cpp openai/other_fields.cpp openai/reranking.cpp
  openai/settings.cpp openai/token_generation.cpp openai/tokenize.cpp openai/tools.cpp
  page/routes.cpp
  request/blocks.cpp request/choices.cpp request/conversation.cpp request/defaults.cpp request/history.cpp
  request/model_choice.cpp request/passages.cpp request/pictures.cpp request/rendering.cpp request/sampling.cpp
  request/thinking.cpp request/timings.cpp
  responses/input.cpp responses/objects.cpp responses/request.cpp responses/routes.cpp responses/store.cpp
  responses/streamer.cpp responses/tools.cpp
  rpc/gateway.cpp
  simple/routes.cpp simple/sessions.cpp)

qwick_library(server SOURCES ${hot_sources} ${cold_sources} ${page_files} LINKS qwick_api qwick_messages)
target_link_libraries(qwick_server PRIVATE Boost::headers PkgConfig::SODIUM)
target_compile_definitions(qwick_server PRIVATE BOOST_ASIO_NO_DEPRECATED)
# Only the hot ones go through every byte. Optimising the rest would double the time that the server takes to build.
target_compile_options(qwick_server PRIVATE -O0)
if(NOT QWICK_SANITIZE AND NOT QWICK_SANITIZE_THREADS)
  set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -O2)
endif()

set(grpc_module qwick-grpc-${PROJECT_VERSION})
file(RELATIVE_PATH modules ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/qwick)
set_property(SOURCE rpc/gateway.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  QWICK_GRPC_MODULE="${grpc_module}.so" QWICK_MODULES_FROM_PROGRAM="${modules}")
if(QWICK_GRPC AND NOT WIN32 AND NOT QWICK_SANITIZE AND NOT QWICK_SANITIZE_THREADS AND NOT QWICK_FUZZ)
  add_subdirectory(rpc)
endif()

# ThreadSanitizer does not see Asio's fences, which can add reports but hide none.
if(QWICK_SANITIZE_THREADS AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_property(SOURCE http/listener.cpp APPEND PROPERTY COMPILE_OPTIONS -Wno-tsan)
endif()
