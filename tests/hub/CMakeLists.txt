# Transfers are tested from end to end, against a mock hub.
if(QWICK_HUB)
  qwick_test(hub SOURCES hub_test.cpp public_address_test.cpp LINKS qwick_hub)
endif()
