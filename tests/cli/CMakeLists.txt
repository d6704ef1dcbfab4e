qwick_test(cli SOURCES cli_test.cpp picture_tags_test.cpp LINKS qwick_cli)
