qwick_test(image SOURCES image_test.cpp LINKS qwick_image)

add_executable(pixels_probe pixels_probe.cpp)
target_include_directories(pixels_probe PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(pixels_probe PRIVATE qwick_image qwick_program)
set_target_properties(pixels_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/probes)
