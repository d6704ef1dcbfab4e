find_package(GTest REQUIRED)

add_library(qwick_test_support INTERFACE)
target_include_directories(qwick_test_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(qwick_test_support INTERFACE QWICK_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(qwick_test_support INTERFACE qwick_base GTest::gtest_main)

set(tested_layers ${QWICK_LAYERS})
if(WIN32)
  list(REMOVE_ITEM tested_layers backends/ascend backends/cuda)  # which the Windows build leaves out
endif()
foreach(layer IN LISTS tested_layers)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()
if(WIN32)
  return()
endif()

add_subdirectory(fuzz)

add_library(faults MODULE support/faults.cpp)
target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/probes)
