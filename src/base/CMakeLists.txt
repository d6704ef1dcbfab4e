pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)

qwick_library(base
  SOURCES affinity.cpp ascend.cpp cgroup.cpp drivers.cpp error.cpp export_names.cpp file.cpp file_stamp.cpp
          gguf_names.cpp json.cpp kernel_file.cpp log.cpp machine.cpp mapped_file.cpp mapping.cpp ordered_json.cpp
          percent_coding.cpp placement.cpp processor.cpp sealed_file.cpp strings.cpp text_file.cpp thread_pool.cpp
          topology.cpp turn_lock.cpp utf8.cpp
  LINKS fmt::fmt nlohmann_json::nlohmann_json PkgConfig::UTF8PROC Threads::Threads)
target_link_libraries(qwick_base PRIVATE PkgConfig::HWLOC ${CMAKE_DL_LIBS})
