qwick_library(chat
  SOURCES chat_template.cpp reply_parser.cpp stop_strings.cpp
  LINKS qwick_text)
