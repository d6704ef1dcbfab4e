qwick_test(quant
  SOURCES coarse_test.cpp half_test.cpp packed_matrix_test.cpp quantize_test.cpp
  LINKS qwick_quant)
