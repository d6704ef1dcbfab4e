# Puts each file that a kernel includes in its place, since an OpenCL driver gets one string and no files:
#   cmake -DOUTPUT=flat -DKERNEL=norm.kernel -DPRELUDE=prelude.kernel [-DGLSL_VERSION=450] -P FlattenKernel.cmake
cmake_minimum_required(VERSION 3.22)

cmake_path(GET KERNEL PARENT_PATH folder)
file(READ ${KERNEL} text)
while(text MATCHES "#include \"([^\"]+)\"")
  set(file ${folder}/${CMAKE_MATCH_1})
  if(CMAKE_MATCH_1 STREQUAL "prelude.kernel")
    set(file ${PRELUDE})
  endif()
  file(READ ${file} included)
  string(REPLACE "${CMAKE_MATCH_0}" "${included}" text "${text}")
endwhile()
if(GLSL_VERSION)
  string(PREPEND text "#version ${GLSL_VERSION}\n")
endif()
file(WRITE ${OUTPUT} "${text}")
