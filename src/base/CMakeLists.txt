qwick_library(base
  SOURCES error.cpp file.cpp json.cpp log.cpp mapping.cpp processor.cpp thread_pool.cpp utf8.cpp
  LINKS fmt::fmt spdlog::spdlog nlohmann_json::nlohmann_json PkgConfig::UTF8PROC Threads::Threads)
