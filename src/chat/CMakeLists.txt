qwick_library(chat
  SOURCES chat_template.cpp messages.cpp picture_tokens.cpp reply_parser.cpp stop_strings.cpp template_options.cpp thinking_guard.cpp
  LINKS qwick_text)
