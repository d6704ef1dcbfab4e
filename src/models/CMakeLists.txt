qwick_library(models
  SOURCES decoder.cpp feed_forward.cpp hidden_sizes.cpp mixers.cpp mtp_head.cpp rotary.cpp
  LINKS qwick_formats qwick_ops)
