if(WIN32)
  set(of_this_system windows/files_test.cpp windows/machine_test.cpp windows/proxy_test.cpp)
else()
  set(of_this_system linux/files_test.cpp linux/machine_test.cpp linux/placement_test.cpp)
endif()

qwick_test(base
  SOURCES
    duration_test.cpp fair_lock_test.cpp field_test.cpp file_test.cpp folders_test.cpp mapped_file_test.cpp
    process_test.cpp text_test.cpp thread_pool_test.cpp time_sharing_test.cpp ${of_this_system})
