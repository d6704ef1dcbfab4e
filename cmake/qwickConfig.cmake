# Gives qwick::qwick, the shared library, and qwick::command, the program.
include(${CMAKE_CURRENT_LIST_DIR}/qwickTargets.cmake)
