cmake_minimum_required(VERSION 3.22)
project(qwick_examples LANGUAGES CXX)

find_package(qwick 0.1 REQUIRED)
find_package(Threads REQUIRED)

foreach(example hello many_threads stream_and_cancel)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE qwick::qwick Threads::Threads)
endforeach()
