qwick_test(formats
  SOURCES allocations.cpp fixtures.cpp gguf_builder.cpp
          convert_test.cpp corruption_test.cpp exports_test.cpp gguf_test.cpp head_file_test.cpp
          hf_checkpoint_test.cpp hf_config_test.cpp model_file_test.cpp mtp_test.cpp source_test.cpp tower_test.cpp
  LINKS qwick_formats)
