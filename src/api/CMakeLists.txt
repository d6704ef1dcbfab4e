qwick_library(api
  SOURCES backend_choice.cpp cache_identity.cpp coarse_head.cpp consistency.cpp conversation_reuse.cpp conversions.cpp
    device_trial.cpp devices.cpp diagnostics.cpp download.cpp evaluation.cpp generation.cpp grammars.cpp
    known_answers.cpp known_answers_table.cpp locate.cpp make_request.cpp model.cpp model_check.cpp reply_planner.cpp
    sampling_defaults.cpp self_test.cpp store.cpp turn_timer.cpp vision.cpp
  LINKS qwick_chat qwick_cpu qwick_cuda qwick_engine qwick_hub qwick_image qwick_opencl qwick_vulkan)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
target_link_libraries(qwick_api PRIVATE PkgConfig::SODIUM)
target_compile_definitions(qwick_api PRIVATE QWICK_VERSION="${PROJECT_VERSION}")

# What other programs link. The structs of the API grow, so each release has a soname of its own.
add_library(qwick_shared SHARED $<TARGET_OBJECTS:qwick_api>)
add_library(qwick::qwick ALIAS qwick_shared)
target_link_libraries(qwick_shared PRIVATE qwick_api)
target_link_options(qwick_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--exclude-libs,ALL)
target_include_directories(qwick_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(qwick_shared INTERFACE cxx_std_20)
set_target_properties(qwick_shared PROPERTIES OUTPUT_NAME qwick EXPORT_NAME qwick VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
