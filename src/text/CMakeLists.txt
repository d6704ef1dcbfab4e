qwick_library(text
  SOURCES
    bpe.cpp detokenizer.cpp marked_text.cpp nfc.cpp splitter.cpp tokenizer.cpp
    jinja/access.cpp jinja/arguments.cpp jinja/evaluator.cpp jinja/expression_parser.cpp jinja/filters.cpp
    jinja/from_json.cpp jinja/functions.cpp jinja/lexer.cpp jinja/methods.cpp jinja/operators.cpp jinja/parser.cpp
    jinja/predicates.cpp jinja/printing.cpp jinja/strings.cpp jinja/template.cpp jinja/value.cpp
  LINKS qwick_base PkgConfig::PCRE2 PkgConfig::UTF8PROC)
