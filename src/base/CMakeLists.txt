pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)

qwick_library(base
  SOURCES
    error.cpp log.cpp sealed_file.cpp
    json/field.cpp json/json.cpp json/lone_surrogates.cpp json/ordered_json.cpp
    machine/ascend.cpp machine/machine.cpp machine/placement.cpp machine/topology.cpp
    os/file.cpp os/file_stamp.cpp os/folders.cpp os/mapped_file.cpp os/network.cpp os/places.cpp os/processor.cpp
    strings/data_url.cpp strings/duration.cpp strings/percent_coding.cpp strings/strings.cpp strings/text_file.cpp
    strings/utf8.cpp
    threads/fair_lock.cpp threads/thread_pool.cpp threads/time_sharing.cpp
  LINKS fmt::fmt nlohmann_json::nlohmann_json PkgConfig::UTF8PROC Threads::Threads)
target_link_libraries(qwick_base PRIVATE PkgConfig::HWLOC)

# qwick_program has what only a program needs, so that the library does not depend on a line editor.
set(system_sources affinity cpus direct_file drivers file folders limits mapping network paths places process signals streams)
if(WIN32)
  list(APPEND system_sources console private_files proxy win32)
  list(TRANSFORM system_sources REPLACE .+ os/windows/\\0.cpp)
  find_package(Iconv REQUIRED)
  target_link_libraries(qwick_base PRIVATE Iconv::Iconv mswsock ntdll shlwapi winhttp ws2_32)

  add_library(qwick_program STATIC os/windows/line_input.cpp os/windows/program.cpp)
  enable_language(RC)
  add_library(qwick_manifest OBJECT os/windows/program.rc)
  set_source_files_properties(os/windows/program.rc PROPERTIES OBJECT_DEPENDS
    ${CMAKE_CURRENT_SOURCE_DIR}/os/windows/program.manifest)
  target_link_libraries(qwick_program INTERFACE $<TARGET_OBJECTS:qwick_manifest>)
  add_dependencies(qwick_program qwick_manifest)
else()
  list(APPEND system_sources kernel_file terminal)
  list(TRANSFORM system_sources REPLACE .+ os/linux/\\0.cpp)
  target_link_libraries(qwick_base PRIVATE ${CMAKE_DL_LIBS})

  add_library(qwick_program STATIC os/linux/line_input.cpp os/linux/program.cpp)
  pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
  target_link_libraries(qwick_program PRIVATE PkgConfig::EDIT)
endif()
target_sources(qwick_base PRIVATE ${system_sources})
target_link_libraries(qwick_program PUBLIC qwick_base)
