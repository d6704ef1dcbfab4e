qwick_library(names SOURCES export_names.cpp gguf_names.cpp LINKS qwick_base)
