qwick_test(cli SOURCES cli_test.cpp LINKS qwick_cli)
