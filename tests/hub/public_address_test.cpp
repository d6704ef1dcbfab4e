#include "hub/public_address.h"

#include <gtest/gtest.h>

namespace qwick {
namespace {

bool is_public(const char* text) { return is_public_address(parse_ip_address(text).value()); }

TEST(PublicAddress, IsNoneOfThoseSetAside) {
  for (const char* text : {"0.0.0.0",
                           "10.1.2.3",
                           "100.64.0.0",
                           "100.127.255.255",
                           "127.9.9.9",
                           "169.254.1.1",
                           "172.16.0.0",
                           "172.31.255.255",
                           "192.168.0.1",
                           "198.19.0.1",
                           "224.0.0.1",
                           "255.255.255.255",
                           "::",
                           "::1",
                           "::10.0.0.1",
                           "::ffff:127.0.0.1",
                           "64:ff9b::192.168.0.1",
                           "2001::1",
                           "2001:db8::1",
                           "2002:a00:1::",
                           "fd00::1",
                           "fe80::1",
                           "ff02::1"}) {
    EXPECT_FALSE(is_public(text)) << text;
  }
  for (const char* text : {"9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "172.15.255.255", "172.32.0.0",
                           "223.255.255.255", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1", "2001:200::1", "2a00::1"}) {
    EXPECT_TRUE(is_public(text)) << text;
  }
}

}  // namespace
}  // namespace qwick
