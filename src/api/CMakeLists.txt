qwick_library(api
  SOURCES
    download.cpp messages.cpp model.cpp pipeline.cpp store.cpp
    checks/consistency.cpp checks/diagnostics.cpp checks/evaluation.cpp checks/known_answers.cpp
    checks/known_answers_table.cpp checks/pooling_checks.cpp checks/verification.cpp
    devices/adapters.cpp devices/chat_benchmark.cpp devices/device_trial.cpp devices/guarded_test.cpp
    devices/registry.cpp devices/self_test.cpp
    load/assemble.cpp load/cache_identity.cpp load/candidate.cpp load/coarse_head.cpp load/conversions.cpp load/load.cpp
    load/locate.cpp load/mnn_settings.cpp load/model_check.cpp load/named_files.cpp load/outline.cpp load/plan.cpp
    load/planner.cpp load/spread_report.cpp load/weight_copier.cpp load/whole_graph.cpp
    request/conversation_reuse.cpp request/generation.cpp request/grammars.cpp request/make_request.cpp
    request/pooler.cpp request/reply_planner.cpp request/sampling_defaults.cpp request/vision.cpp
  LINKS qwick_ascend qwick_calibration qwick_chat qwick_cpu qwick_cuda qwick_engine qwick_hub qwick_image qwick_messages qwick_models
    qwick_onnxruntime qwick_opencl qwick_vulkan)
target_link_libraries(qwick_api PRIVATE PkgConfig::SODIUM)
target_compile_definitions(qwick_api PRIVATE QWICK_VERSION="${PROJECT_VERSION}")

# What other programs link. The structs of the API grow, so each release has a soname of its own.
add_library(qwick_shared SHARED $<TARGET_OBJECTS:qwick_api>)
add_library(qwick::qwick ALIAS qwick_shared)
target_link_libraries(qwick_shared PRIVATE qwick_api)
if(WIN32)
  target_compile_definitions(qwick_api PRIVATE "QWICK_API=__attribute__((dllexport))")
else()
  target_link_options(qwick_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:--exclude-libs,ALL)
endif()
target_include_directories(qwick_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(qwick_shared INTERFACE cxx_std_20)
set_target_properties(qwick_shared PROPERTIES OUTPUT_NAME qwick EXPORT_NAME qwick VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
