qwick_library(formats
  SOURCES
    # What every reader shares.
    architecture.cpp byte_alphabet.cpp chat_settings.cpp checkpoint.cpp config.cpp encoding.cpp fields.cpp
    reply_defaults.cpp row_source.cpp source.cpp source_files.cpp stored_tensor.cpp tensor_directory.cpp
    tensor_spec.cpp
    # Hugging Face folders.
    hf_checkpoint.cpp hf_config.cpp hf_quantized.cpp safetensors.cpp tokenizer_json.cpp
    # GGUF.
    gguf_checkpoint.cpp gguf_config.cpp gguf_file.cpp gguf_tokenizer.cpp
    # Other engines' exports.
    exports.cpp mnn_checkpoint.cpp mnn_graph.cpp mnn_tokenizer.cpp mnn_weights.cpp onnx_checkpoint.cpp onnx_graph.cpp
    transposed_rows.cpp
    # Vision towers.
    gguf_tower.cpp hf_tower.cpp mnn_tower.cpp tower.cpp
    # Our own file.
    block_checksums.cpp convert.cpp head_file.cpp model_file.cpp model_plan.cpp model_sections.cpp
    random_model.cpp
  LINKS qwick_base qwick_quant)
if(NOT QWICK_SANITIZE)
  # Every weight passes through these, and their loops need the vectoriser.
  set_source_files_properties(checkpoint.cpp encoding.cpp row_source.cpp PROPERTIES COMPILE_OPTIONS -O3)
endif()
