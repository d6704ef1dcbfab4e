qwick_test(text
  SOURCES jinja_test.cpp tokenizer_json_test.cpp tokenizer_test.cpp
  LINKS qwick_formats qwick_text)
