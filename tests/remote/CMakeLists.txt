qwick_test(remote SOURCES event_reader_test.cpp LINKS qwick_remote)
