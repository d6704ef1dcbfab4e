qwick_library(quant
  SOURCES coarse_builder.cpp coarse_matrix.cpp column_scales.cpp format.cpp packed_matrix.cpp quantize.cpp
  LINKS qwick_base)
if(NOT QWICK_SANITIZE)
  # Quantising is what a user waits for on first use, and it needs the vectoriser.
  target_compile_options(qwick_quant PRIVATE -O3)
endif()
