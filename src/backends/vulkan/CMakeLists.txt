if(NOT (QWICK_VULKAN AND QWICK_VULKAN_HEADERS AND QWICK_GLSLANG))
  qwick_library(vulkan SOURCES absent.cpp LINKS qwick_khronos)
  return()
endif()

qwick_library(vulkan SOURCES adapters.cpp context.cpp features.cpp recording.cpp vulkan_device.cpp LINKS qwick_khronos)
target_include_directories(qwick_vulkan SYSTEM PUBLIC ${QWICK_VULKAN_HEADERS})
qwick_embed_kernels(vulkan SPIRV)
